import signal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cellfold
from reference import all_pairs


@pytest.fixture
def points(rng):
    return rng.uniform(0, 12, (1200, 2))


def test_chunks_own_each_point_once_and_see_its_neighbors(points):
    chunks = cellfold.partition(points, 0.7, [12, 12], True, max_particles=300)
    order, chunks, last = chunks.order, list(chunks), chunks[-1]
    assert_array_equal(np.concatenate([chunk.owned for chunk in chunks]), order)
    assert_array_equal(np.sort(order), np.arange(1200))
    assert last.number == len(chunks) - 1 > 3
    pairs = all_pairs(points, 0.7, [12, 12], True, reach=1)
    for chunk in chunks:
        owned = set(chunk.owned.tolist())
        seen = {(j, (0, 0, 0)) for j in owned} | set(zip(chunk.halo.tolist(), map(tuple, chunk.images.tolist())))
        assert {(j, image) for i, j, image in pairs if i in owned} <= seen and len(seen) <= 300
        assert (points[chunk.owned] >= chunk.low).all() and (points[chunk.owned] <= chunk.high).all()


def test_a_stream_gives_the_result_of_a_whole_run(place, points, tmp_path):
    points.tofile(tmp_path / "points")
    mapped, labels, kept = np.memmap(tmp_path / "points", float, "r", shape=points.shape), np.arange(2400), []

    def work(chunk, nearby, rows):
        kept.append((chunk, rows))
        offsets = cellfold.neighbors(nearby, 0.7, owned=len(chunk.owned)).offsets
        return offsets[1:] - offsets[:-1], rows[: len(chunk.owned)]

    counts, echo = np.zeros(1200, "i4"), np.zeros((1200, 2))
    chunks = cellfold.partition(mapped, 0.7, [12, 12], True, max_particles=300, like=place.put([0]))
    chunks.stream(work, labels.reshape(2, 1200).T, out=(counts, echo))
    del chunks
    rows = [i for i, _, _ in all_pairs(points, 0.7, [12, 12], True, reach=1)]
    assert_array_equal(counts, np.bincount(rows, minlength=1200))
    assert_array_equal(echo.T.ravel(), labels)
    for chunk, rows in kept:
        assert_array_equal(place.get(rows)[:, 0], np.concatenate([chunk.owned, chunk.halo]))


def test_a_byte_budget_covers_both_chunks_and_the_copies(points):
    chunks = cellfold.partition(points, 0.7, max_bytes=40_000, array_bytes=16, scratch_bytes=20)
    position = points[0].nbytes
    a_point = 2 * (position + 8 + 16) + (position + 16) + 20
    assert 20_000 < max(len(chunk.owned) + len(chunk.halo) for chunk in chunks) * a_point <= 40_000
    echo = np.zeros(1200, "i8")
    chunks.stream(lambda chunk, nearby, rows: rows[: len(chunk.owned)], np.arange(1200, dtype="i8"), out=echo)
    assert_array_equal(echo, np.arange(1200))
    with pytest.raises(ValueError, match="array_bytes.*set it to 24"):
        chunks.stream(print, np.zeros((1200, 3)))
    with pytest.raises(ValueError, match="max_bytes from 100 to"):
        cellfold.partition(points, 0.7, max_bytes=100)
    with pytest.raises(TypeError, match="needs a budget"):
        cellfold.partition(points, 0.7)


def test_an_exception_stops_the_stream(place, points):
    def work(chunk, nearby):
        return place.put(np.full(len(chunk.owned), 2 // (2 - chunk.number)))

    chunks, out = cellfold.partition(points, 0, max_particles=300, like=place.put([0])), np.full(1200, -1)
    with pytest.raises(ZeroDivisionError):
        chunks.stream(work, out=out)
    assert [set(out[chunk.owned]) for chunk in chunks][:4] == [{1}, {2}, {-1}, {-1}]


def test_ctrl_c_stops_the_stream(rng):
    chunks = cellfold.partition(rng.random((300_000, 3)), 0.01, max_particles=100_000)
    handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(5):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
                for _ in range(10_000):
                    chunks.stream(lambda chunk, nearby: None)
    finally:
        signal.signal(signal.SIGVTALRM, handler)


def test_mistakes_are_named(points):
    chunks = cellfold.partition(points, 0.7, max_particles=300)
    with pytest.raises(ValueError, match="max_particles"):
        cellfold.partition(points, 0.7, max_particles=2)
    with pytest.raises(ValueError, match=r"inputs\[0\] has shape"):
        chunks.stream(print, [1, 2])
    with pytest.raises(ValueError, match="out is not writable"):
        chunks.stream(print, out=np.zeros(2400)[::2])
    with pytest.raises(TypeError, match="out is not a NumPy array"):
        chunks.stream(print, out=[0] * 1200)
    with pytest.raises(ValueError, match="work's result has shape"):
        chunks.stream(lambda chunk, nearby: nearby, out=np.zeros(1200))
    with pytest.raises(ValueError, match="stream"):
        chunks.stream(lambda chunk, nearby: chunks.stream(print))
    with pytest.raises(TypeError, match="slice"):
        chunks[:1]
    with pytest.raises(IndexError):
        chunks[len(chunks)]


def test_no_points():
    chunks = cellfold.partition([], 1, max_particles=10)
    chunks.stream(pytest.fail, out=np.zeros(0))
    assert len(chunks) == len(chunks.order) == 0
