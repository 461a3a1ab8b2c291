// Index lists to arrays on the GPU. Groups: one, shapes, many, options.
#include "baselines/ranking.cuh"
#include "support/list_shapes.h"

// A pool cut into lists of one length. Node 0 comes first, as the baselines need, unless the shape is not random.
struct Pool {
    u32 n, list_count;
    Vec<u32> order, next, heads;

    Pool(u32 n, list_shape shape, u32 length) : n(n), list_count(n / length), order(n), next(n), heads(list_count) {
        fill(shape, length);
    }

    void fill(list_shape shape, u32 length) {
        u32 *o = raw(order), *link = raw(next), *head = raw(heads), total = n;
        each(n, [=] __device__(u32 i) {
            o[i] = shape != RANDOM_ORDER ? node_at(shape, i, total, 1)
                   : i                   ? 1 + node_at(shape, i - 1, total - 1, 1)
                                         : 0;
        });
        each(n, [=] __device__(u32 i) {
            link[o[i]] = (i + 1) % length ? o[i + 1] : NIL;
            if (i % length == 0) head[i / length] = o[i];
        });
    }

    cellfold_links links() {
        return {sizeof(cellfold_links), CELLFOLD_U32, n, raw(next), 0, list_count, raw(heads), 0, -1};
    }
};

void require_equal(const u32 *got, Vec<u32> &wanted, u32 count, const char *what) {
    Vec<u32> differs(1);
    u32 *flag = raw(differs), *expected = raw(wanted);
    each(count, [=] __device__(u32 i) {
        if (got[i] != expected[i]) *flag = 1;
    });
    require(differs[0] == 0, what);
}

struct Flat {
    cellfold_lists *handle;
    cellfold_lists_view view{sizeof view};

    explicit Flat(cellfold_context *context, u32 keep = 0) {
        cellfold_lists_options options{sizeof options, keep, keep};
        expect_ok(cellfold_lists_create(context, &options, &handle));
    }
    ~Flat() { cellfold_lists_destroy(handle); }

    // The first `listed` nodes of the pool's order are the right result.
    float time(Pool &pool, const cellfold_links &links, u32 listed) {
        float us = median_us([&] { expect_ok(cellfold_lists_flatten(handle, &links)); });
        uint64_t list_count, listed_count;
        expect_ok(cellfold_lists_get_counts(handle, &list_count, &listed_count));
        expect_ok(cellfold_lists_get_view(handle, &view));
        require(list_count == pool.list_count && listed_count == listed, "the counts");
        require_equal(view.order, pool.order, listed, "our order");
        return us;
    }

    float time(Pool &pool) { return time(pool, pool.links(), pool.n); }
};

void print_row(u32 n, const std::string &what, float ours, const char *baseline_name, float baseline,
               double target = 0) {
    print_result((std::to_string(n) + " nodes, " + what).c_str(), "us", ours, baseline_name, baseline, target);
}

void one_list(cellfold_context *context, u32 n) {
    Pool pool(n, RANDOM_ORDER, n);
    Ranking baseline(n);
    float sublists = median_us([&] { baseline.by_sublists(raw(pool.next)); }, 5);
    require_equal(raw(baseline.order), pool.order, n, "the sublists' order");
    float jumping = median_us([&] { baseline.by_jumping(raw(pool.next)); }, 3);
    require_equal(raw(baseline.order), pool.order, n, "the jumping's order");
    float ours = Flat(context).time(pool);
    print_row(n, "one list", ours, "sublists", sublists, n == 1'000'000 || n == 32'000'000 ? 2 : 0);
    print_row(n, "one list", ours, "jumping", jumping);
}

void shapes(cellfold_context *context, u32 n) {
    Pool pool(n, RANDOM_ORDER, n);
    Flat flat(context);
    float random = flat.time(pool);
    for (list_shape shape : {SEQUENTIAL, REVERSED, STRIDED, NEARBY}) {
        pool.fill(shape, n);
        print_row(n, list_shape_name(shape), flat.time(pool), "ours, random", random, 1);
    }
}

void many_lists(cellfold_context *context, u32 n, u32 length) {
    Pool pool(n, RANDOM_ORDER, length);
    ThreadPerList baseline(n, pool.list_count);
    float theirs = median_us([&] { baseline.flatten(raw(pool.heads), raw(pool.next)); }, 5);
    require_equal(raw(baseline.order), pool.order, n, "the baseline's order");
    Flat flat(context);
    print_row(n, "lists of " + std::to_string(length), flat.time(pool), "thread a list", theirs);
    require_equal(flat.view.start, baseline.start, pool.list_count + 1, "our offsets");
}

void options(cellfold_context *context, u32 n) {
    Pool pool(n, RANDOM_ORDER, n);
    Flat flat(context);
    float plain = flat.time(pool);
    auto print = [&](const char *what, float us) { print_row(n, what, us, "ours, plain", plain); };
    print("with list and rank", Flat(context, 1).time(pool));

    cellfold_links links = pool.links();
    links.heads = nullptr, links.list_count = 0;
    print("no heads", flat.time(pool, links, n));
    uint64_t held;
    expect_ok(cellfold_lists_bytes_held(flat.handle, &held));
    double scratch = double(held) / n - 8;  // without heads, start is as long as order
    std::printf("%u nodes, scratch: %.1f bytes a node (target 16%s)\n", n, scratch, scratch > 16 ? ", MISSED" : "");

    Vec<u32> restored(n);
    links = pool.links(), links.next = raw(restored);
    print("the way back",
          median_us([&] { expect_ok(cellfold_lists_link(flat.handle, flat.view.start, flat.view.order, n, &links)); }));
    require_equal(raw(restored), pool.next, n, "the restored links");

    u32 *order = raw(pool.order), *next = raw(pool.next);
    each(n / 2 + 1, [=] __device__(u32 i) { next[order[n / 2 - 1 + i]] = i ? mix(i) % n : NIL; });
    print("half are random strays", flat.time(pool, pool.links(), n / 2));
    each(n / 2, [=] __device__(u32 i) { next[order[n / 2 + i]] = 0; });
    print("half are zeroed strays", flat.time(pool, pool.links(), n / 2));
}

int main(int argc, char **argv) {
    cellfold_context *context = open_gpu();
    if (is_wanted(argc, argv, "one"))
        for (u32 n : {1024, 32'000, 200'000, 1'000'000, 4'000'000, 32'000'000, 100'000'000}) one_list(context, n);
    for (u32 n : {1'000'000, 32'000'000}) {
        if (is_wanted(argc, argv, "shapes")) shapes(context, n);
        if (is_wanted(argc, argv, "options")) options(context, n);
    }
    if (is_wanted(argc, argv, "many"))
        for (u32 n : {3'000'000, 30'000'000})
            for (u32 length : {3, 20, 1000}) many_lists(context, n, length);
    cellfold_context_destroy(context);
}
