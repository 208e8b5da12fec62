"""Being a good service: its signals, its log and systemd's watchdog."""

import contextlib
import logging
import os
import signal
import socket
import time
from collections.abc import Callable

MAX_REPEATS = 3
QUIET_PERIOD_S = 600.0
MAX_REMEMBERED_LINES = 256
_SYSLOG_PRIORITY = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


def on_stop_signal(stop: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop())


def notify_systemd(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link, contextlib.suppress(OSError):
            abstract = address.startswith("@")
            link.setblocking(False)
            link.sendto(state.encode(), f"\0{address[1:]}" if abstract else address)


class RepeatFilter(logging.Filter):
    """Passes the same line three times in ten minutes, and later says how many it held back."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._clock = clock
        self._seen: dict[str, tuple[float, int]] = {}  # since when, and how often

    def filter(self, record: logging.LogRecord) -> bool:
        line, now_s = record.getMessage(), self._clock()
        since_s, count = self._seen.pop(line, (now_s, 0))
        if now_s - since_s >= QUIET_PERIOD_S:
            if count > MAX_REPEATS:
                record.msg, record.args = f"{line} [{count - MAX_REPEATS} repeats not logged]", ()
            since_s, count = now_s, 0
        self._seen[line] = since_s, count + 1
        if len(self._seen) > MAX_REMEMBERED_LINES:
            del self._seen[next(iter(self._seen))]
        return count < MAX_REPEATS


class JournalFormatter(logging.Formatter):
    """journald adds the time, and reads the priority from a prefix."""

    def format(self, record: logging.LogRecord) -> str:
        return f"<{_SYSLOG_PRIORITY.get(record.levelno, 2)}>{super().format(record)}"


def set_up_log(verbose: bool = False) -> None:
    for handler in logging.getLogger().handlers:
        handler.addFilter(RepeatFilter())
        if "JOURNAL_STREAM" in os.environ and not os.isatty(2):
            handler.setFormatter(JournalFormatter())
    if verbose:
        logging.getLogger("dolor").setLevel(logging.DEBUG)
