"""The wall clock. It labels messages, and times nothing: a Pi's can be days out, and can jump."""

import time
from pathlib import Path

_SYNCED_FLAG = Path("/run/systemd/timesync/synchronized")


def wall_time() -> float:
    return round(time.time(), 3)


def is_clock_synced() -> bool:
    return _SYNCED_FLAG.exists()
