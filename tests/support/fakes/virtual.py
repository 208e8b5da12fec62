"""Drivers' children and a timeline that run in the caller's process, as fast as they can."""

from collections.abc import Callable

from dolor.device.feed import Clock
from dolor.device.hardware import wire


class VirtualTimeline(Clock):
    def __init__(self) -> None:
        super().__init__()
        self.time_s = 0.0

    def now_s(self) -> float:
        return self.time_s

    def wait(self, drivers, until_s: float) -> None:
        self.time_s = max(min(until_s, self.time_s + 1 / 15), self.time_s + 1e-3)


class VirtualChild:
    """Stands for a `Child`. `produce` returns the messages that are due by a time."""

    socket = None

    def __init__(self, produce: Callable[[float], list[wire.Message]]) -> None:
        self.receive = produce
        self.starts = 1

    def replace(self, now_s: float) -> None:
        self.starts += 1

    def send(self, content: bytes) -> None: ...

    def trust(self) -> None: ...

    def close(self) -> None: ...


def frame_message(time_s: float, luma) -> wire.Message:
    return wire.FRAMES, wire.FRAME_HEADER.pack(time_s, *luma.shape, 0) + luma.tobytes()
