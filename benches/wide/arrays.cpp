// Sorting arrays, and moving them by an order.
#include <numeric>

#include "baselines/gathers.h"
#include "baselines/radsort/radsort.h"
#include "sort/keys.h"
#include "support/orders.h"
#include "survey.h"

namespace {

void radsort(narrow_pair *pairs, size_t count) { radsort_u32(pairs, count); }
void radsort(wide_pair *pairs, size_t count) { radsort_u64(pairs, count); }

// Gives sorted keys and their order, beside radsort for long segments and `std::sort` for short ones, either with a
// copy of the keys into pairs. One segment is a whole array.
template <class Pair>
void time_sort(Survey &survey, const std::string &feature, const std::string &input, key_shape shape,
               const std::vector<uint32_t> &offsets) {
    using Key = decltype(Pair::key);
    if (!survey.wants(input)) return;
    const size_t count = survey.count;
    std::vector<Key> keys(count);
    for (size_t i = 0; i < count; i++) keys[i] = Key(shaped_key(shape, i, count, 8 * sizeof(Key), 1));
    std::vector<Pair> pairs(count);
    const auto baseline = timed([&] {
        for (size_t i = 0; i < count; i++) pairs[i] = {keys[i], uint32_t(i)};
        for (size_t s = 0; s + 1 < offsets.size(); s++) {
            Pair *first = pairs.data() + offsets[s], *end = pairs.data() + offsets[s + 1];
            auto precedes = [](Pair a, Pair b) { return a.key < b.key || (a.key == b.key && a.value < b.value); };
            end - first > 64 ? radsort(first, end - first) : std::sort(first, end, precedes);
        }
    });

    const auto given = survey.in_context(keys.data(), count), sorted = survey.in_context<Key>(nullptr, count);
    const auto order = survey.in_context<uint32_t>(nullptr, count),
               ends = survey.in_context(offsets.data(), offsets.size());
    auto sort = sized<cellfold_sort>();
    sort.key_type = sizeof(Key) == 4 ? CELLFOLD_U32 : CELLFOLD_U64, sort.count = count;
    sort.keys = given.get(), sort.sorted_keys = sorted.get(), sort.order = order.get();
    const cellfold_segments segments = {sizeof segments, CELLFOLD_U32, offsets.size() - 1, ends.get(), 0};
    cellfold_sorter *sorter;
    expect_ok(cellfold_sorter_create(survey.context, &sorter));
    survey.time(
        feature, input, [&] { return cellfold_sorter_sort(sorter, &sort, segments.count > 1 ? &segments : nullptr); },
        [&] { return count * (2.0 * sizeof(Key) + 4) + 4.0 * segments.count; }, baseline,
        [&] { return gpu_sort_us(sort, segments); });
    cellfold_sorter_destroy(sorter);
    std::vector<uint32_t> wanted(count);
    std::transform(pairs.begin(), pairs.end(), wanted.begin(), [](Pair pair) { return pair.value; });
    survey.expect_array(order.get(), wanted, "the baseline's order");
}

}  // namespace

void survey_sorts(Survey &survey) {
    for (key_shape shape = UNIFORM; shape < SHAPE_COUNT; shape = key_shape(shape + 1)) {
        time_sort<narrow_pair>(survey, "sort u32", shape_name(shape), shape, {0, uint32_t(survey.count)});
        time_sort<wide_pair>(survey, "sort u64", shape_name(shape), shape, {0, uint32_t(survey.count)});
    }
}

void survey_segments(Survey &survey) {
    const std::pair<const char *, uint64_t (*)(uint64_t)> lengths[] = {
        {"of 1000", [](uint64_t) { return uint64_t(1000); }},
        {"of 2", [](uint64_t) { return uint64_t(2); }},
        {"of 0 to 8", [](uint64_t draw) { return draw % 9; }},
        {"of 40 to 120", [](uint64_t draw) { return 40 + draw % 81; }},
        {"nearly all empty", [](uint64_t draw) { return draw % 20 ? 0 : draw % 7 * 5; }},
        {"of every magnitude", [](uint64_t draw) { return draw % 65536 >> mix(draw) % 16; }}};
    for (const auto &[name, length] : lengths) {
        std::vector<uint32_t> offsets = {0};
        while (offsets.back() < survey.count)
            offsets.push_back(uint32_t(std::min(survey.count, offsets.back() + length(mix(offsets.size())))));
        time_sort<narrow_pair>(survey, "segments u32", name, UNIFORM, offsets);
        time_sort<narrow_pair>(survey, "segments u32", name + std::string(", few values"), FEW_VALUES, offsets);
        time_sort<wide_pair>(survey, "segments u64", name, UNIFORM, offsets);
    }
}

void survey_apply(Survey &survey) {
    const uint32_t count = uint32_t(survey.count);
    const array_set sets[] = {
        array_sets[1], array_sets[0], array_sets[2], {"128 B", 1, {128}}, {"3 x 1 B", 3, {1, 1, 1}}};
    for (const std::string kind : {"shuffled", "nearby", "reversed"}) {
        std::vector<uint32_t> entries(count);
        for (uint32_t i = 0; i < count; i++)
            entries[i] = kind == "reversed" ? count - 1 - i
                                            : shuffled_entry(i, count, kind == "nearby" ? uint32_t(NEARBY) : count);
        const auto given = survey.in_context(entries.data(), count);
        for (const array_set &set : sets) {
            if (!survey.wants(kind + ", " + set.name)) continue;
            const size_t room = (count + 63) / 64 * 64, bytes = std::accumulate(set.bytes, set.bytes + set.count, 0);
            std::vector<char> old(room * bytes), wanted(old);
            for (size_t at = 0; at < old.size(); at++) old[at] = char(at * 2654435761 >> 24);
            auto arrays_in = [&](const char *from, char *to) {
                std::vector<cellfold_array> arrays;
                for (size_t a = 0, at = 0; a < size_t(set.count); at += room * set.bytes[a++])
                    arrays.push_back({sizeof arrays[0], set.bytes[a], from + at, to + at, 0, 0});
                return arrays;
            };
            const auto from = survey.in_context(old.data(), old.size()),
                       to = survey.in_context(wanted.data(), old.size());
            const auto theirs = arrays_in(old.data(), wanted.data()), ours = arrays_in(from.get(), to.get());
            const cellfold_order on_host = {sizeof on_host, 4, count, entries.data(), 0, 0, 0};
            const cellfold_order order = {sizeof order, 4, count, given.get(), 0, 0, 0};
            const auto baseline = timed([&] { gather_each(on_host, theirs); });
            cellfold_reorderer *reorderer;
            expect_ok(cellfold_reorderer_create(survey.context, &reorderer));
            auto apply = [&] {
                return cellfold_reorderer_apply(reorderer, &order, ours.data(), ours.size(), nullptr, 0);
            };
            const auto spare = survey.in_context<char>(nullptr, survey.is_cpu ? 1 : old.size());
            survey.time(
                "apply", kind + ", " + set.name, apply, [&] { return count * (2.0 * bytes + 4); }, baseline,
                [&] { return gpu_apply_us(order, arrays_in(from.get(), spare.get())); });
            cellfold_reorderer_destroy(reorderer);
            survey.expect_array(to.get(), wanted, "the baseline's arrays");
        }
    }
}
