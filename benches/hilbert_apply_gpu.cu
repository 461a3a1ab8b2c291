// Applying an order on the GPU, beside one gather kernel for each array. Groups: apply, renumber.
#include "baselines/gathers.cuh"
#include "support/orders.h"

void require_same(const Vec<u32> &ours, const Vec<u32> &theirs) {
    Vec<u32> differs(1);
    u32 *flag = raw(differs);
    const u32 *a = ours.data().get(), *b = theirs.data().get();
    each(ours.size(), [=] __device__(size_t i) {
        if (a[i] != b[i]) *flag = 1;
    });
    require(differs[0] == 0, "both give the same arrays");
}

Vec<u32> random_words(size_t count, u64 limit) {
    Vec<u32> words(count);
    u32 *word = raw(words);
    each(count, [=] __device__(size_t i) { word[i] = mix(i) % limit; });
    return words;
}

void compare_apply(cellfold_reorderer *reorderer, const std::string &name, const cellfold_order &order,
                   const array_set &set) {
    const u32 n = order.count;
    size_t total = 0;
    for (int a = 0; a < set.count; a++) total += size_t(n) * set.bytes[a];
    Vec<u32> old = random_words(total / 4, NIL), theirs(total / 4), ours(total / 4);
    auto describe = [&](Vec<u32> &from, Vec<u32> &to) {
        std::vector<cellfold_array> arrays;
        for (size_t a = 0, at = 0; a < size_t(set.count); at += size_t(n) * set.bytes[a++] / 4)
            arrays.push_back({sizeof arrays[0], set.bytes[a], raw(from) + at, raw(to) + at, 0, 0});
        return arrays;
    };
    const auto by_hand = describe(old, theirs), separate = describe(old, ours), in_place = describe(ours, ours);
    auto apply = [&](const std::vector<cellfold_array> &arrays) {
        expect_ok(cellfold_reorderer_apply(reorderer, &order, arrays.data(), arrays.size(), nullptr, 0));
    };
    const float gathers = median_us([&] { gather_each_on_gpu(order, by_hand); }, 9);
    print_result((name + set.name).c_str(), "us", median_us([&] { apply(separate); }, 9), "gathers", gathers, 1);
    require_same(ours, theirs);
    print_result((name + set.name + ", in place").c_str(), "us", median_us([&] { apply(in_place); }, 9), "gathers",
                 gathers, 0.5);
    ours = old, apply(in_place);
    require_same(ours, theirs);
}

// Two indices an element. The baseline checks nothing.
void compare_renumber(cellfold_reorderer *reorderer, const std::string &name, const cellfold_order &order) {
    const u32 n = order.count, *entries = (const u32 *)order.entries;
    Vec<u32> theirs(2 * n), inverse(n);
    u32 *index = raw(theirs), *place = raw(inverse);
    each(2 * n, [=] __device__(u32 i) { index[i] = (i + 1) / 2 % n; });
    Vec<u32> ours = theirs;
    const cellfold_index_list list = {sizeof list, 4, n, raw(ours), 0, 0, 0, 2, 0, 0};
    const float by_hand = median_us(
        [&] {
            each(n, [=] __device__(u32 i) { place[entries[i]] = i; });
            each(2 * n, [=] __device__(u32 i) { index[i] = place[index[i]]; });
        },
        9);
    const float time =
        median_us([&] { expect_ok(cellfold_reorderer_apply(reorderer, &order, nullptr, 0, &list, 1)); }, 9);
    require_same(ours, theirs);
    print_result((name + "renumber bonds").c_str(), "us", time, "unchecked", by_hand, 0);
}

int main(int argc, char **argv) {
    cellfold_context *context = open_gpu();
    cellfold_reorderer *reorderer;
    expect_ok(cellfold_reorderer_create(context, &reorderer));
    for (u32 n : {200'000u, 1'000'000u, 16'000'000u}) {
        for (u32 window : {n, u32(NEARBY)}) {
            Vec<u32> entries(n);
            u32 *entry = raw(entries);
            each(n, [=] __device__(u32 i) { entry[i] = shuffled_entry(i, n, window); });
            const cellfold_order order = {sizeof order, 4, n, entry, 0, 0, 0};
            const std::string name = std::to_string(n) + (window == n ? " shuffled, " : " nearby, ");
            for (const array_set &set : array_sets)
                if (is_wanted(argc, argv, "apply")) compare_apply(reorderer, name, order, set);
            if (is_wanted(argc, argv, "renumber")) compare_renumber(reorderer, name, order);
            expect_ok(cellfold_context_synchronize(context));
        }
    }
    cellfold_reorderer_destroy(reorderer);
    cellfold_context_destroy(context);
}
