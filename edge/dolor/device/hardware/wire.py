"""Messages from a driver's child process to the service. Standard library only."""

import contextlib
import json
import os
import signal
import socket
import struct
import sys
import threading
import time
from array import array
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dolor.core.records import Floats

HEADER = struct.Struct("<cI")  # kind, length of the payload
FRAMES = b"F"  # for each, FRAME_HEADER and then rows of grey pixels
SAMPLES = b"S"  # one byte that numbers the channel, then (time_s, value) pairs of doubles
NOTE = b"N"  # JSON: "trouble" (what is wrong, of one "channel" or of all), or the driver's own
END = b"E"  # why the child is ending
FRAME_HEADER = struct.Struct("<dHHH")  # time_s, height, width, frames dropped since the last
FRAME_REQUEST = struct.Struct(
    "<d"
)  # to the child: one more batch, of frames at this period in seconds
# How often a child sends. Work on a cold cache costs far more, so the service wakes seldom.
BATCH_S, FRAME_BATCH_S = 0.5, 1.0
BATCH_LAG_S = 0.03  # so that the batch which follows a window's end holds all of that window

Message = tuple[bytes, bytes | memoryview]


def next_batch_s(now_s: float, batch_s: float = BATCH_S) -> float:
    return ((now_s - BATCH_LAG_S) // batch_s + 1) * batch_s + BATCH_LAG_S


def note(**fields: Any) -> Message:
    return NOTE, json.dumps(fields).encode()


def samples(channel: int, times_and_values: "array[float] | Floats") -> Message:
    return SAMPLES, bytes([channel]) + times_and_values.tobytes()


class Parent:
    """The child's end of the connection."""

    def __init__(self, descriptor: int, origin_s: float) -> None:
        self.socket = socket.socket(fileno=descriptor)
        self._origin_s = origin_s

    def now_s(self) -> float:
        """Return the time on the service's timeline."""
        return time.monotonic() - self._origin_s

    def send(self, *messages: Message) -> None:
        self.socket.sendall(b"".join(HEADER.pack(k, len(body)) + body for k, body in messages))


def serve(work: Callable[[Parent, dict[str, Any]], None]) -> None:
    """Be a child's main function: run `work`, and tell the parent why if it ends."""
    parent = Parent(int(sys.argv[1]), float(sys.argv[2]))
    spec = json.loads(sys.stdin.readline())
    threading.Thread(target=_die_with_parent, daemon=True).start()
    try:
        work(parent, spec)
    except Exception as error:
        with contextlib.suppress(OSError):
            parent.send((END, (" ".join(str(error).split()) or type(error).__name__).encode()))
    # Not an ordinary exit: a camera library's clean-up can hang, and its children must go too.
    os.killpg(os.getpid(), signal.SIGKILL)


def _die_with_parent() -> None:
    os.read(0, 1)  # the parent writes no more, so this returns when the parent has gone
    os.killpg(os.getpid(), signal.SIGKILL)
