"""Threads, forks and exits."""

import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cellfold
from cellfold._threads import _cgroup_cores
from reference import cell_order


def run(script):
    """Runs a script that has `points`, and expects it to end well and in silence."""
    start = "import os, threading, time, numpy as np, cellfold\npoints = np.random.default_rng(1).random((50000, 3))\n"
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", start + textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_threads_share_an_object_and_the_functions(place, rng):
    job, systems = cellfold.CellList(2), [rng.uniform(0, 8, (count, 3)) for count in rng.integers(1, 20_000, 40)]

    def check(points):
        for cells in (job.build(place.put(points), 8), cellfold.cell_list(place.put(points), 2, 8)):
            assert_array_equal(place.get(cells.index), cell_order(points, 8, 4))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, systems))


def test_the_gil_is_released(rng):
    job, points, go, ran = cellfold.NeighborList(0.05), rng.random((50_000, 3)), threading.Event(), []
    job.build(points, copy=False)
    thread = threading.Thread(target=lambda: ran.append(go.wait()))
    thread.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # now the other thread runs only if this one lets go
    try:
        go.set()
        assert any(job.build(points, copy=False) and ran for _ in range(100))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_threads_follow_the_affinity():
    cores = cellfold.default_threads()
    said = run("""
        def workers():
            return sum(open(f"/proc/self/task/{task}/comm").read() == "cellfold\\n" for task in os.listdir("/proc/self/task"))

        cellfold.neighbors(points, 0.03)
        print(workers())
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(cellfold.default_threads())
    """)
    workers, later = map(int, said.split())
    assert min(cores - 1, 1) <= workers < cores <= len(os.sched_getaffinity(0)) and later == 1


def test_the_tightest_cgroup_quota_counts(tmp_path):
    limits = {"sys/fs/cgroup/job/step": "max 100000", "sys/fs/cgroup/job": "250000 100000"}
    for path, text in {"proc/self/cgroup": "0::/job/step", **{f"{k}/cpu.max": v for k, v in limits.items()}}.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text + "\n")
    assert _cgroup_cores(tmp_path) == 3


@pytest.mark.parametrize("busy", [False, True])
def test_the_child_of_a_fork_can_go_on(busy):
    run(f"""
        import signal, sys
        job = cellfold.NeighborList(0.03, threads=3)
        view, expected = job.build(points, copy=False), cellfold.neighbors(points, 0.03, threads=3).indices

        def work(call):
            while {busy}:
                call()

        for call in (lambda: job.build(points), lambda: cellfold.neighbors(points, 0.03, threads=3)):
            threading.Thread(target=work, args=(call,), daemon=True).start()
        for _ in range(4):
            time.sleep(0.02)
            if os.fork() == 0:
                signal.alarm(60)
                results = view, job.build(points), cellfold.neighbors(points, 0.03, threads=3)
                sys.exit(not all(np.array_equal(result.indices, expected) for result in results))
            assert os.wait()[1] == 0
    """)


def test_exit_with_everything_alive():
    said = run("""
        import atexit
        atexit.register(lambda: print(view.index.sum()))
        job = cellfold.CellList(0.1)
        view = job.build(points, copy=False)
        cycle = [job, view, cellfold.neighbors(points, 0.05)]
        cycle.append(cycle)

        def work():
            while True:
                cellfold.neighbors(points, 0.05, threads=3)

        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.1)
    """)
    assert int(said) == np.arange(50_000).sum()


def test_an_interrupt_leaves_the_object_usable():
    run("""
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        job, expected = cellfold.NeighborList(0.03), cellfold.neighbors(points, 0.03).indices
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            while True:
                job.build(points)
        except KeyboardInterrupt:
            assert np.array_equal(job.build(points).indices, expected)
    """)
