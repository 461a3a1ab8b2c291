"""Usage: numpy_sort.py FILE TYPE LENGTH RUNS. Prints the median microseconds that NumPy takes to sort each row.

The sort is in place and of the default kind, which is NumPy's fastest way; restoring the keys is not timed.
"""

import statistics
import sys
import time

import numpy

path, key_type, length, runs = sys.argv[1:]
keys = numpy.fromfile(path, dtype=key_type).reshape(-1, int(length))
rows, times = keys.copy(), []
for _ in range(int(runs) + 1):
    rows[:] = keys
    before = time.perf_counter()
    rows.sort(axis=1)
    times.append(time.perf_counter() - before)
print(1e6 * statistics.median(times[1:]))
