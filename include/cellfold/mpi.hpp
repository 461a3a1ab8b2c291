// Spreads vectors of particles over the ranks of an MPI communicator. Compile with your mpicxx.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
//     cellfold::domain domain(context, MPI_COMM_WORLD);
//     domain.balance({atoms, &atom::position}, box);
//     domain.migrate(atoms, &atom::position);   // atoms now has this rank's own
//     domain.find_halo({atoms, &atom::position}, cutoff);
//     domain.exchange(atoms, &atom::position);  // and after them, the halo
#ifndef CELLFOLD_MPI_HPP
#define CELLFOLD_MPI_HPP

#include <cellfold/mpi.h>

#include <cellfold.hpp>

namespace cellfold {

using domain_options = cellfold_domain_options;

// Every call but view() is collective. It throws on all ranks or on none, and then your vectors are as they were.
class domain : public detail::handle<cellfold_domain, cellfold_domain_destroy, cellfold_domain_bytes_held> {
  public:
    domain(const context &on, MPI_Comm comm, const domain_options &options = {})
        : handle(on, cellfold_domain_create_mpi, comm, detail::address(detail::sized(options))) {}

    // Plans a migration that gives each rank an equal share. The points are the owned ones, with no halo.
    void balance(const points &owned, const box &within = {}) {
        check(cellfold_domain_balance(get(), owned.on(context_), &within, nullptr));
    }

    // The same by weight: a float or a double for each point.
    template <class Weights>
    void balance(const points &owned, const box &within, const Weights &weights) {
        auto raw = detail::sized<cellfold_weights>();
        raw.scalar = detail::scalar_of<detail::element_of<Weights>>();
        const bool fits = std::size(weights) == owned.size();
        raw.first = detail::as_span(weights).data();
        finish(cellfold_domain_balance(get(), fits ? owned.on(context_) : nullptr, &within, &raw), fits,
               "weights is not as long as the points");
    }

    // Plans a migration across the last balance's cuts.
    void assign(const points &owned, const box &within = {}) {
        check(cellfold_domain_assign(get(), owned.on(context_), &within));
    }

    void find_halo(const points &owned, double width) {
        check(cellfold_domain_find_halo(get(), owned.on(context_), width));
    }

    // Moves whole items, and the elements of any other vectors of that length, and resizes them all to the owned count.
    template <class Item, class Position, class Struct, class... Others>
    void migrate(std::vector<Item> &items, Position Struct::*position, std::vector<Others> &...others) {
        transfer(
            step::migration, [&] { return points(items, position); }, items, others...);
    }

    template <class Position, class... Others>
    void migrate(std::vector<Position> &positions, std::vector<Others> &...others) {
        transfer(
            step::migration, [&] { return points(positions); }, positions, others...);
    }

    // Puts the halo after the owned items, or refreshes it. Search the result with no box.
    template <class Item, class Position, class Struct, class... Others>
    void exchange(std::vector<Item> &items, Position Struct::*position, std::vector<Others> &...others) {
        transfer(
            step::exchange, [&] { return points(items, position); }, items, others...);
    }

    template <class Position, class... Others>
    void exchange(std::vector<Position> &positions, std::vector<Others> &...others) {
        transfer(
            step::exchange, [&] { return points(positions); }, positions, others...);
    }

    std::size_t owned_count() const { return view().owned_count; }
    cellfold_domain_view view() const { return view_by(cellfold_domain_get_view); }

  private:
    enum class step { migration, exchange };

    // A rank that finds a fault here still makes the call, with a bad argument, so that the others fail too and do not
    // hang.
    static void finish(cellfold_status status, bool fits, const char *fault) {
        if (!fits) detail::refuse(fault);
        check(status);
    }

    template <class Element>
    static cellfold_domain_array describe(std::vector<Element> &elements) {
        static_assert(std::is_trivially_copyable_v<Element>, "elements travel as bytes");
        auto raw = detail::sized<cellfold_domain_array>();
        raw.element_bytes = sizeof(Element), raw.first = elements.data();
        return raw;
    }

    template <class Locate, class... Elements>
    void transfer(step kind, Locate locate, std::vector<Elements> &...vectors) {
        const cellfold_domain_view plan = view();
        const std::size_t lengths[] = {vectors.size()...}, length = lengths[0];
        const std::size_t needed =
            plan.owned_count + (kind == step::migration ? plan.leaving_count - plan.arriving_count : 0);
        const bool fits = length >= needed && ((vectors.size() == length) && ...);
        if (fits && length < plan.capacity) (vectors.resize(plan.capacity), ...);

        const points positions = locate();
        const cellfold_domain_array arrays[] = {describe(vectors)...};
        const std::size_t count = fits ? std::size(arrays) : SIZE_MAX;
        const cellfold_status status =
            kind == step::migration
                ? cellfold_domain_migrate(get(), positions.on(context_), arrays, count, plan.capacity)
                : cellfold_domain_exchange(get(), positions.on(context_), nullptr, arrays, count, plan.capacity);
        const std::size_t result = plan.owned_count + (kind == step::migration ? 0 : plan.halo_count);
        if (fits) (vectors.resize(status == CELLFOLD_OK ? result : length), ...);
        finish(status, fits, "the vectors differ in length, or are shorter than the points that were planned for");
    }
};

}  // namespace cellfold

#endif
