"""How many cores the process may use."""

import functools
import math
import os
from pathlib import Path


def default_threads() -> int:
    """The threads that a call uses unless told: the CPUs of this process's affinity, within its cgroup's CPU quota."""
    return min(len(os.sched_getaffinity(0)), _cgroup_cores(Path("/")))


@functools.cache
def _cgroup_cores(root: Path) -> int:
    """What `docker run --cpus` or a batch system allows under cgroup v2. More threads would only be throttled."""
    groups = _words(root / "proc/self/cgroup")
    own = Path(next((group.removeprefix("0::/") for group in groups if group.startswith("0::/")), ""))
    limits = (_words(root / "sys/fs/cgroup" / group / "cpu.max") for group in (own, *own.parents))
    quotas = (math.ceil(int(limit[0]) / int(limit[1])) for limit in limits if limit and limit[0] != "max")
    return min(quotas, default=4096)


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
