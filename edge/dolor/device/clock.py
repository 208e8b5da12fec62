"""The clocks that label messages. The wall clock times nothing: a Pi's can be days out."""

import functools
import time
import uuid
import zlib
from pathlib import Path

_SYNCED_FLAG = Path("/run/systemd/timesync/synchronized")
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_UPTIME_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def wall_time() -> float:
    return round(time.time(), 3)


def is_clock_synced() -> bool:
    return _SYNCED_FLAG.exists()


def uptime_s() -> float:
    return round(time.clock_gettime(_UPTIME_CLOCK), 3)


@functools.cache
def uptime_id() -> str:
    """Name the clock of `uptime_s`. Off Linux it is trusted for this process only."""
    return f"{zlib.crc32(_BOOT_ID.read_bytes() if _BOOT_ID.exists() else uuid.uuid4().bytes):08x}"
