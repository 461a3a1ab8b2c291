// One list to an array, as the textbooks do it on a GPU. Node 0 is the head, and NIL ends the list. Nothing is checked.
#pragma once

#include <cub/device/device_scan.cuh>

#include "support/gpu.cuh"

// Hillis and Steele's pointer jumping over {next, distance to the tail}; returns the buffer with the result.
inline uint2 *jump_pointers(uint2 *from, uint2 *to, u32 n) {
    for (int round = 0; round < bits_for(n); round++, std::swap(from, to))
        each(n, [=] __device__(u32 i) {
            uint2 a = from[i];
            if (a.x != NIL) a = {from[a.x].x, a.y + from[a.x].y};
            to[i] = a;
        });
    return from;
}

struct Ranking {
    u32 n;
    Vec<uint2> ping, pong, owners;
    Vec<u32> order;
    explicit Ranking(u32 n) : n(n), ping(n), pong(n), owners(n), order(n) {}

    void by_jumping(const u32 *next) {
        uint2 *a = raw(ping);
        u32 *out = raw(order), total = n;
        each(n, [=] __device__(u32 i) { a[i] = {next[i], 1}; });
        uint2 *r = jump_pointers(a, raw(pong), n);
        each(n, [=] __device__(u32 i) { out[total - r[i].y] = i; });
    }

    // Helman and JaJa: every 32nd node starts a sublist; only the sublists are ranked by jumping. 32 divides n.
    void by_sublists(const u32 *next) {
        uint2 *a = raw(ping), *owner = raw(owners);
        u32 *out = raw(order), total = n;
        each(n / 32, [=] __device__(u32 k) {
            u32 node = 32 * k, length = 0;
            do owner[node] = {k, length++}, node = next[node];
            while (node != NIL && node % 32);
            a[k] = {node == NIL ? NIL : node / 32, length};
        });
        uint2 *r = jump_pointers(a, raw(pong), n / 32);
        each(n, [=] __device__(u32 i) { out[total - r[owner[i].x].y + owner[i].y] = i; });
    }
};

// Many lists to arrays: a thread a list counts it, a scan gives the offsets, and the thread walks it again.
struct ThreadPerList {
    Vec<u32> start, order;
    Workspace scan;
    ThreadPerList(u32 n, u32 lists) : start(lists + 1), order(n) {}

    void flatten(const u32 *heads, const u32 *next) {
        u32 *s = raw(start), *out = raw(order), lists = start.size() - 1;
        each(lists, [=] __device__(u32 list) {
            u32 length = 0;
            for (u32 node = heads[list]; node != NIL; node = next[node]) length++;
            s[list] = length;
        });
        scan([&](void *t, size_t &b) { cub::DeviceScan::ExclusiveSum(t, b, s, s, lists + 1); });
        each(lists, [=] __device__(u32 list) {
            for (u32 node = heads[list], at = s[list]; node != NIL; node = next[node]) out[at++] = node;
        });
    }
};
