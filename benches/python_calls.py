"""The Python package beside the bare C calls, and beside vesin. Groups: overhead, large, once, vesin, cupy, torch."""

import ctypes
import importlib.util
import statistics
import sys
import time
from pathlib import Path

import numpy as np

import cellfold
from cellfold import _header as c
from cellfold._calls import SCALARS, check, sized
from cellfold._geometry import Points, read_box
from cellfold._libraries import NUMPY, library_of
from cellfold._loading import function

DENSITY = 0.8442
CUTOFF = (60 / DENSITY * 3 / (4 * np.pi)) ** (1 / 3)  # for 60 neighbors


def liquid(count):
    side = (count / DENSITY) ** (1 / 3)
    return (np.random.default_rng(1).random((count, 3)) * side).astype("f4"), np.full(3, side)


def medians_us(calls, runs):
    """The calls take turns, so that a busy machine slows them alike. Each result lives until the next, as in a loop."""
    times, results = [[] for _ in calls], [None] * len(calls)
    for _ in range(runs + 2):
        for number, call in enumerate(calls):
            before = time.perf_counter()
            results[number] = call()
            times[number].append(1e6 * (time.perf_counter() - before))
    return [statistics.median(each[2:]) for each in times]


def create(make, *arguments):
    check(make(*arguments, ctypes.byref(made := ctypes.c_void_p())))
    return made


class Case:
    """A job three ways: through an object, through a function, and as the C call with its arguments ready."""

    def __init__(self, name, reused, once, noun, verb, options, arguments, keep=None):
        self.name, self.reused, self.once, self.arguments, self.keep = name, reused, once, arguments, keep
        self.create, self.call, self.destroy = (getattr(c, f"cellfold_{noun}_{v}") for v in ("create", verb, "destroy"))
        self.options = options

    def in_c(self, context):
        handle = create(self.create, context, *self.options)
        check(self.call(handle, *self.arguments))
        return handle


def cases(count, put=np.asarray):
    host, box = liquid(count)
    points, keys = put(host), put(np.random.default_rng(2).integers(0, 2**31, count, "i4"))
    library = library_of("points", points)
    where = Points(library, "points", points).struct, read_box(box, True, None, 3)

    def case(name, method, one_off, given, *rest):
        return Case(name, lambda: method(*given, copy=False), one_off, *rest)

    given = points, box, True
    once = lambda: cellfold.cell_list(points, CUTOFF, box, True)  # noqa: E731
    yield case("cell list", cellfold.CellList(CUTOFF).build, once, given, "cells", "build", (CUTOFF, None), where)
    once = lambda: cellfold.neighbors(points, CUTOFF, box, True)  # noqa: E731
    method = cellfold.NeighborList(CUTOFF).build
    yield case("neighbors", method, once, given, "neighbors", "build", (CUTOFF, None), (*where, None))
    for images in (False, True):
        options = CUTOFF, sized(c.cellfold_neighbors_options, skin=0.3, keep_images=images)
        method = cellfold.NeighborList(CUTOFF, skin=0.3, images=images).update
        name = "kept update, images" if images else "kept update"
        arguments = *where, None, ctypes.byref(ctypes.c_uint32())
        yield case(name, method, None, given, "neighbors", "update", options, arguments)
    once = lambda: cellfold.hilbert_order(*given)  # noqa: E731
    yield case("Hilbert order", cellfold.HilbertCurve().order, once, given, "hilbert", "build", (None,), where)

    output = library.empty((count,), "i4")
    job = sized(c.cellfold_sort, key_type=SCALARS["i4"], count=count)
    job.keys, job.sorted_keys = library.address(keys), library.address(output)
    once = lambda: cellfold.sort(keys)  # noqa: E731
    yield case("sort", cellfold.Sorter().sort, once, (keys,), "sorter", "sort", (), (job, None), output)

    tour = np.random.default_rng(3).permutation(count)
    links = np.full(count, -1, "i4")
    links[tour[:-1]] = tour[1:]
    given_links = put(links), put(tour[:1].astype("i4"))
    struct = sized(c.cellfold_links, scalar=SCALARS["i4"], count=count, list_count=1, end=-1)
    struct.next, struct.heads = map(library.address, given_links)
    once = lambda: cellfold.flatten_lists(*given_links)  # noqa: E731
    method = cellfold.ListFlattener().flatten
    yield case("flatten", method, once, given_links, "lists", "flatten", (None,), (struct,))


def nothing():
    pass


def report(name, ours, theirs, figure, holds, baseline="C"):
    print(
        f"{name:42} ours {ours:10.1f} us, {baseline} {theirs:10.1f}, {figure}{'' if holds else ' MISSED'}", flush=True
    )


def compare_reused(case, context, label, runs, by_difference, wait=nothing):
    handle = case.in_c(context)
    # A function that does nothing with the same arguments tells what of the bare call is ctypes, and not C.
    idle = function("cellfold_cuda_version", ctypes.c_uint32, case.call.argtypes)
    calls = [lambda call=call: call(handle, *case.arguments) for call in (case.call, idle)]
    ours, bare, passing = medians_us([case.reused, lambda: (calls[0](), wait()), calls[1]], runs)
    theirs, name = bare - passing, f"{case.name}, {label}"
    if by_difference:
        report(name, ours, theirs, f"{ours - theirs:+.1f} us (target 20)", ours - theirs <= 20)
    else:
        report(name, ours, theirs, f"{ours / theirs:.2f}x (target 1.1)", ours <= 1.1 * theirs)
    case.destroy(handle)


def compare_awkward(context):
    """A slower way in and out: Fortran order, a matrix for a box, and a new number of pairs at each call."""
    points, lengths = liquid(20)
    turns = [(np.asfortranarray(points * scale), np.diag(lengths * scale), [True, True, False]) for scale in (1, 1.3)]
    structs = [(Points(NUMPY, "points", x).struct, read_box(box, flags, None, 3), None) for x, box, flags in turns]
    job, handle = cellfold.NeighborList(1), create(c.cellfold_neighbors_create, context, 1, None)
    calls = [lambda given=given: job.build(*given, copy=False) for given in turns]
    calls += [lambda given=given: c.cellfold_neighbors_build(handle, *given) for given in structs]
    ours, theirs = np.reshape(medians_us(calls, 5001), (2, 2)).mean(axis=1)
    report("neighbors, reused, awkward", ours, theirs, f"{ours - theirs:+.1f} us (target 20)", ours - theirs <= 20)
    c.cellfold_neighbors_destroy(handle)


def compare_once(case, context, label, wait=nothing):
    held = []

    def in_c():
        # Like a Python result, the handle and the output are new, and live until the next.
        held.append(case.in_c(context) if case.keep is None else sort_anew())
        wait()
        if len(held) > 1:
            case.destroy(held.pop(0))

    def sort_anew():
        case.keep = np.empty_like(case.keep)
        case.arguments[0].sorted_keys = case.keep.ctypes.data
        case.destroy(case.in_c(context))

    ours, theirs = medians_us([case.once, in_c], 15)
    report(f"{case.name}, {label}", ours, theirs, f"{ours / theirs:.2f}x (target 1.1)", ours <= 1.1 * theirs)
    case.destroy(held.pop())


def compare_with_vesin():
    if not importlib.util.find_spec("vesin"):
        return print("skipped: vesin is missing; pip install vesin==0.7.0")
    import vesin

    points, box = liquid(300_000)
    wide, matrix = points.astype(float), np.diag(box)  # as vesin takes them

    def ours():
        return cellfold.neighbors(points, CUTOFF, box, True)

    def theirs():
        return vesin.NeighborList(cutoff=CUTOFF, full_list=True).compute(wide, matrix, True, "ij")

    found, (i, j) = ours(), theirs()
    rows = np.repeat(np.arange(len(points)), np.diff(found.offsets))
    assert np.array_equal(cellfold.sort(rows << 32 | found.indices), np.sort(i.astype(int) << 32 | j.astype(int)))
    del found, rows, i, j
    mine, other = medians_us([ours, theirs], 5)
    report("neighbors, one-off, 300 k", mine, other, f"{other / mine:.1f}x (target 5)", other >= 5 * mine, "vesin")


def compare_on_gpu(name, put):
    """Both sides wait for the GPU, as a call does by default. An update that keeps its list does so by itself."""
    context = create(c.cellfold_context_create_cuda, 0, None)
    wait = lambda: c.cellfold_context_synchronize(context)  # noqa: E731
    for case in cases(100, put):
        compare_reused(case, context, f"{name}, 100 points", 201, True, nothing if "kept" in case.name else wait)
    for millions in (1, 8, 32):
        for case in cases(millions * 1_000_000, put):
            if millions > 1 and "images" not in case.name:  # they would take 20 GB at 8 M
                compare_reused(
                    case, context, f"{name}, {millions} M", 15, False, nothing if "kept" in case.name else wait
                )
            if case.once and case.keep is None:
                compare_once(case, context, f"{name}, one-off, {millions} M", wait)


def main(groups):
    print(next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")))
    print(f"{cellfold.default_threads()} threads, Python {sys.version.split()[0]}, NumPy {np.__version__}")
    context = create(c.cellfold_context_create_cpu, cellfold.default_threads())
    for case in cases(20) if "overhead" in groups else ():
        compare_reused(case, context, "reused, 20 points", 5001, True)
    if "overhead" in groups:
        compare_awkward(context)
    for case in cases(1_000_000) if "large" in groups else ():
        compare_reused(case, context, "reused, 1 M", 11 if case.name == "neighbors" else 41, False)
    for case in cases(1_000_000) if "once" in groups else ():
        if case.once:
            compare_once(case, context, "one-off, 1 M")
    if "vesin" in groups:
        compare_with_vesin()
    if "cupy" in groups:
        compare_on_gpu("CuPy", importlib.import_module("cupy").asarray)
    if "torch" in groups:
        compare_on_gpu("PyTorch", lambda array: importlib.import_module("torch").from_numpy(array).cuda())


if __name__ == "__main__":
    main(sys.argv[1:] or ["overhead", "large", "once", "vesin"])
