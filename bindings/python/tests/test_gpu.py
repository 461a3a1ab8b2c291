"""Streams and devices. The other files also run on a GPU, through the `place` fixture."""

import gc
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cellfold
from cellfold._geometry import Points
from cellfold._libraries import library_of
from reference import all_pairs, cell_order, listed_pairs


def test_a_strided_array_is_read_in_place(gpu, rng):
    given = gpu.put(rng.random((100, 4), "f4"))[10::2, 1:]
    struct = Points(library_of("points", given), "points", given).struct
    assert (struct.x, struct.z - struct.x, struct.stride) == (gpu.address(given), 8, 32)


def test_negative_strides(gpu, rng):
    if not hasattr(gpu, "cupy"):
        pytest.skip("tensors have no negative strides")
    points = rng.uniform(0, 8, (300, 3))
    cells = cellfold.cell_list(gpu.put(points)[::-1, ::-1], 2, 8)
    assert_array_equal(gpu.get(cells.index), cell_order(points[::-1, ::-1], 8, 4))


@pytest.mark.parametrize("wait", [True, False])
def test_work_runs_in_the_current_stream(gpu, rng, wait):
    """The points change behind a long kernel, so a build in any other stream would see the old ones."""
    points, job = rng.uniform(0, 8, (5000, 3)), cellfold.CellList(2, wait=wait)
    given, new = gpu.put(np.zeros_like(points)), gpu.put(points)
    given += 0 * new  # loading a kernel later would wait
    job.build(given, 8, copy=False)
    job.synchronize()
    gc.collect()  # so would freeing an earlier test's memory
    with gpu.busy_stream() as stream:
        given += new
        index = job.build(given, 8, copy=False).index
        assert gpu.is_idle(stream) == wait
        assert_array_equal(gpu.get(index), cell_order(points, 8, 4))


def test_a_list_with_room_does_not_wait(gpu, rng):
    points, job = rng.random((200, 3)), cellfold.NeighborList(0.2, room=5000)
    given, new = gpu.put(points * 2), gpu.put(-points)
    given += 0 * new
    job.build(given, copy=False)
    job.synchronize()
    gc.collect()
    with gpu.busy_stream() as stream:
        given += new
        result = job.build(given, copy=False)
        assert not gpu.is_idle(stream)
        result.indices = result.indices[: int(gpu.get(result.offsets)[-1])]
        assert listed_pairs(result, gpu.get) == all_pairs(points, 0.2)


def test_a_dropped_result_outlasts_the_work_that_reads_it(gpu, rng):
    first, second = rng.uniform(0, 8, (2, 600_000, 3))
    index, others = cellfold.cell_list(gpu.put(first), 2, 8).index, gpu.put(second)
    total = gpu.put(np.zeros(len(first), "i4"))
    total += 0 * index
    gpu.get(total)
    with gpu.busy_stream():
        total += index
        del index
        gc.collect()
        with gpu.default_stream():
            cellfold.cell_list(others, 2, 8)  # it may be given the same memory
    assert_array_equal(gpu.get(total), cell_order(first, 8, 4))


@pytest.mark.parametrize("count", [300, 9000])
def test_one_off_calls_never_change_an_earlier_result(gpu, rng, count):
    """Every other result is dropped, so that its memory serves a later call."""
    inputs, kept = [rng.uniform(0, 8, (count + 50 * (step % 3), 3)) for step in range(24)], {}
    for step, points in enumerate(inputs):
        kept[step] = cellfold.cell_list(gpu.put(points), 2, 8).index[1:]
        assert_array_equal(gpu.get(cellfold.sort(gpu.put(points[:, 0].copy()))), np.sort(points[:, 0]))
        if step % 2:
            assert_array_equal(gpu.get(kept.pop(step)), cell_order(points, 8, 4)[1:])
    for step, index in kept.items():
        assert_array_equal(gpu.get(index), cell_order(inputs[step], 8, 4)[1:])


def test_a_one_off_call_runs_in_the_current_stream(gpu, rng):
    points = rng.random((200, 3))
    given, new = gpu.put(points * 0), gpu.put(points)
    given += 0 * new
    cellfold.neighbors(new, 0.2)
    with gpu.busy_stream():
        given += new
        assert listed_pairs(cellfold.neighbors(given, 0.2), gpu.get) == all_pairs(points, 0.2)


def test_a_change_of_stream_keeps_calls_in_order(gpu, rng):
    first, second, job = rng.uniform(0, 8, (5000, 3)), rng.uniform(0, 8, (5000, 3)), cellfold.CellList(2, wait=False)
    on_gpu = gpu.put(first), gpu.put(second)
    job.build(on_gpu[0], 8, copy=False)
    with gpu.busy_stream() as stream:
        job.build(on_gpu[0], 8, copy=False)
    index = job.build(on_gpu[1], 8, copy=False).index
    stream.synchronize()
    assert_array_equal(gpu.get(index), cell_order(second, 8, 4))


def test_bad_data_is_raised_at_once_or_by_synchronize(gpu):
    bad, job = gpu.put([[0.0, 0.0], [np.nan, 0.0]]), cellfold.HilbertCurve(wait=False)
    with pytest.raises(ValueError, match="point 1 "):
        cellfold.cell_list(bad, 1)
    job.order(bad, copy=False)
    with pytest.raises(ValueError, match="point 1 "):
        job.synchronize()


def test_arrays_on_two_devices_are_refused(gpu):
    on_host, on_gpu = np.arange(3), gpu.put(np.arange(3))
    with pytest.raises(ValueError, match="values is from NumPy on the CPU"):
        cellfold.sort(on_gpu, on_host)
    with pytest.raises(ValueError, match="values is from .* on GPU 0"):
        cellfold.sort(on_host, on_gpu)


def test_an_object_follows_its_arrays(gpu, rng):
    points, job = rng.uniform(0, 8, (300, 3)), cellfold.CellList(2)
    views = [job.build(given, 8, copy=False).index for given in (points, gpu.put(points), points)]
    for index in (views[0], gpu.get(views[1]), views[2]):
        assert_array_equal(index, cell_order(points, 8, 4))


FORK_AND_EXIT = """
import os, signal, cellfold
{}
job = cellfold.CellList(0.1, wait=False)
cycle = [job, job.build(points, copy=False), cellfold.neighbors(points, 0.1)]
cycle.append(cycle)
if os.fork() == 0:
    signal.alarm(20)
    try:
        job.build(points)
    except RuntimeError:
        os._exit(cellfold.sort([2, 0]).tolist() != [0, 2])
    os._exit(2)
assert os.wait()[1] == 0
job.build(points, copy=False)
"""


def test_a_fork_raises_and_exit_is_clean(gpu):
    in_cupy = "import cupy, numpy; points = cupy.asarray(numpy.random.rand(999, 3))"
    in_torch = "import torch; points = torch.rand(999, 3).cuda()"
    script = FORK_AND_EXIT.format(in_cupy if hasattr(gpu, "cupy") else in_torch)
    done = subprocess.run([sys.executable, "-W", "ignore", "-c", script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
