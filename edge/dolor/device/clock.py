"""The clocks that label messages. The wall clock times nothing: a Pi's can be days out."""

import ctypes
import functools
import time
import uuid
import zlib
from pathlib import Path

# The kernel's bound on its clock's error grows to this, and stays, unless a time service resets it.
UNKNOWN_ERROR_US = 16_000_000
_adjtimex = getattr(ctypes.CDLL(None), "adjtimex", None)  # not on a Mac
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_UPTIME_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class _Timex(ctypes.Structure):
    _fields_ = (
        ("modes", ctypes.c_uint),  # 0 only reads
        ("offset", ctypes.c_long),
        ("frequency", ctypes.c_long),
        ("max_error_us", ctypes.c_long),
        ("rest", ctypes.c_long * 32),
    )


def wall_time() -> float:
    return round(time.time(), 3)


def is_clock_synced() -> bool:
    """Ask the kernel, as timedatectl does, so that any time service counts."""
    answer = _Timex()
    answered = _adjtimex is not None and _adjtimex(ctypes.pointer(answer)) >= 0
    return answered and answer.max_error_us < UNKNOWN_ERROR_US


def uptime_s() -> float:
    return round(time.clock_gettime(_UPTIME_CLOCK), 3)


@functools.cache
def uptime_id() -> str:
    """Name the clock of `uptime_s`. Off Linux it is trusted for this process only."""
    return f"{zlib.crc32(_BOOT_ID.read_bytes() if _BOOT_ID.exists() else uuid.uuid4().bytes):08x}"
