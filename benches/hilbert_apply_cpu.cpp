// Applying an order on one thread, beside one gather loop for each array. Groups: small, medium, large.
#include <string>
#include <vector>

#include "baselines/gathers.h"
#include "support/bench.h"
#include "support/orders.h"

struct Work {
    cellfold_reorderer *reorderer;
    cellfold_order order;
    std::vector<cellfold_array> arrays;
};

void apply_by_hand(void *data) { gather_each(static_cast<Work *>(data)->order, static_cast<Work *>(data)->arrays); }

void apply(void *data) {
    const Work &work = *static_cast<Work *>(data);
    expect_ok(
        cellfold_reorderer_apply(work.reorderer, &work.order, work.arrays.data(), work.arrays.size(), nullptr, 0));
}

void compare(cellfold_reorderer *reorderer, const std::string &name, const std::vector<uint32_t> &entries,
             const array_set &set) {
    const size_t count = entries.size();
    const int runs = count > 2000000 ? 3 : count > 100000 ? 7 : 101;
    size_t total = 0;
    for (int a = 0; a < set.count; a++) total += count * set.bytes[a];
    std::vector<uint64_t> old(total / 8), theirs(old), ours(old);
    for (size_t i = 0; i < old.size(); i++) old[i] = mix(i);
    auto describe = [&](std::vector<uint64_t> &from, std::vector<uint64_t> &to) {
        Work work = {reorderer, {sizeof work.order, 4, count, entries.data(), 0, 0, 0}, {}};
        for (size_t a = 0, at = 0; a < size_t(set.count); at += count * set.bytes[a++] / 8)
            work.arrays.push_back({sizeof work.arrays[0], set.bytes[a], &from[at], &to[at], 0, 0});
        return work;
    };
    Work by_hand = describe(old, theirs), separate = describe(old, ours), in_place = describe(ours, ours);
    const double gathers = median_host_us(apply_by_hand, &by_hand, runs);
    print_result((name + set.name).c_str(), "us", median_host_us(apply, &separate, runs), "gathers", gathers, 1);
    expect(ours == theirs, "both give the same arrays");
    print_result((name + set.name + ", in place").c_str(), "us", median_host_us(apply, &in_place, runs), "gathers",
                 gathers, 0.5);
    ours = old, apply(&in_place);
    expect(ours == theirs, "in place gives the same arrays");
}

int main(int argc, char **argv) {
    print_cpu();
    cellfold_context *context;
    cellfold_reorderer *reorderer;
    expect_ok(cellfold_context_create_cpu(1, &context));
    expect_ok(cellfold_reorderer_create(context, &reorderer));
    for (auto [group, count] : {std::pair{"small", 20000u}, {"medium", 1000000u}, {"large", 10000000u}}) {
        for (uint32_t window : {count, uint32_t(NEARBY)}) {
            if (!is_wanted(argc, argv, group)) continue;
            std::vector<uint32_t> entries(count);
            for (uint32_t i = 0; i < count; i++) entries[i] = shuffled_entry(i, count, window);
            for (const array_set &set : array_sets)
                if (set.count == 3 || count <= 1000000)
                    compare(reorderer, std::to_string(count) + (window == count ? " shuffled, " : " nearby, "), entries,
                            set);
        }
    }
    cellfold_reorderer_destroy(reorderer);
    cellfold_context_destroy(context);
}
