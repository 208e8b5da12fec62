"""What a driver's process prints. Camera libraries say there why they fail, among much else."""

import contextlib
import logging
import math
import os
import re
from typing import BinaryIO

READ_EVERY_S = 1.0
RELEVANT_S = 5.0
MAX_LINE_CHARS = 200
_PIPE_BYTES = 1 << 16
_URL = re.compile(r"rtsps?://.*")
_COMPLAINT = re.compile(r"error|fail", re.IGNORECASE)
_PREFIXES = re.compile(r"^(\[[^\]]*\]\s*)+")  # times and addresses, which make each line differ

log = logging.getLogger(__name__)


def without_urls(text: str) -> str:
    """A stream's address can hold its password, before the host or after it."""
    return _URL.sub("rtsp://...", text)


class Printout:
    """Goes to the log only with --verbose: at every start it would flood the journal."""

    def __init__(self) -> None:
        self._pipe: int | None = None
        self._unfinished = b""
        self._due_s = 0.0
        self._complaint = "", -math.inf

    def open(self) -> BinaryIO:
        """Return the end for a new process to write to."""
        self._pipe, theirs = os.pipe()
        os.set_blocking(self._pipe, False)
        return os.fdopen(theirs, "wb")

    def close(self) -> None:
        if self._pipe is not None:
            os.close(self._pipe)
        self._pipe, self._unfinished, self._complaint = None, b"", ("", -math.inf)

    def follow(self, now_s: float) -> None:
        if now_s >= self._due_s:
            self._read(now_s)

    def explain(self, trouble: str, now_s: float) -> str:
        """Return the trouble with the last error that was printed, if there has just been one."""
        self._read(now_s)
        complaint, printed_s = self._complaint
        return f"{trouble}: {complaint}" if now_s - printed_s <= RELEVANT_S else trouble

    def _read(self, now_s: float) -> None:
        self._due_s = now_s + READ_EVERY_S
        assert self._pipe is not None
        with contextlib.suppress(BlockingIOError):
            *lines, rest = (self._unfinished + os.read(self._pipe, _PIPE_BYTES)).split(b"\n")
            self._unfinished = rest[:_PIPE_BYTES]
            for printed in lines:
                line = without_urls(printed.decode(errors="replace")).strip()
                log.debug("%s", line)
                if _COMPLAINT.search(line):
                    self._complaint = _PREFIXES.sub("", line)[:MAX_LINE_CHARS], now_s
