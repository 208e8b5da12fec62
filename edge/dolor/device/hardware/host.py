"""What the operating system says of the board. Each answer is None where it does not say."""

import ctypes
import os
import subprocess
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
OWN_PAGES = Path("/proc/self/statm")
QUOTA_FILES = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
THERMAL_ZONE = Path("/sys/class/thermal/thermal_zone0/temp")

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # not on a Mac


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def resident_mib() -> float | None:
    return next(
        (int(word) * os.sysconf("SC_PAGESIZE") / 2**20 for word in _words(OWN_PAGES)[1:]), None
    )


def release_free_memory() -> None:
    """Hand back the heap's holes. glibc keeps them, and each stored baseline can leave one."""
    if _malloc_trim is not None:
        _malloc_trim(0)


def temperature_c() -> float | None:
    return next((int(word) / 1000 for word in _words(THERMAL_ZONE)), None)


def has_memory_controller() -> bool | None:
    controllers = _words(CGROUPS / "cgroup.controllers")
    return "memory" in controllers if controllers else None


def cpu_quota_cores() -> float | None:
    """Return the least CPU quota of this process's control groups, version 2 or 1."""
    quotas = []
    for line in _words(OWN_CGROUPS):
        controllers, _, own = line.partition(":")[2].partition(":/")
        for group in (Path(own), *Path(own).parents):
            folder = CGROUPS / controllers / group
            words = [word for name in QUOTA_FILES for word in _words(folder / name)]
            if len(words) == 2 and words[0].isdigit():
                quotas.append(int(words[0]) / int(words[1]))
    return min(quotas, default=None)


def throttled_bits() -> int | None:
    """Return a Pi's `get_throttled` word."""
    try:
        answer = subprocess.run(
            ["vcgencmd", "get_throttled"], capture_output=True, text=True, timeout=5, check=True
        )
        return int(answer.stdout.partition("=")[2], 16)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
