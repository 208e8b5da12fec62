"""The camera's process. A capture can block for ever, and only a process can be killed."""

import socket
from collections import deque
from typing import Any

import msgspec
import numpy as np

from dolor.config import CameraSettings
from dolor.core.pacing import FrameLimit
from dolor.core.records import Image
from dolor.device.hardware import wire
from dolor.device.hardware.capture import CAPTURES

MAX_WAITING_FRAMES = 16


class Batch:
    """The frames that wait to be sent. When it is full, the oldest gives way."""

    def __init__(self) -> None:
        self.dropped = 0
        self._waiting: deque[tuple[float, Image]] = deque()
        self._spare: list[Image] = []

    def add(self, time_s: float, luma: Image) -> None:
        if len(self._waiting) == MAX_WAITING_FRAMES:
            self._spare.append(self._waiting.popleft()[1])
            self.dropped += 1
        kept = self._spare.pop() if self._spare else None
        if kept is None or kept.shape != luma.shape:
            kept = np.empty(luma.shape, np.uint8)
        kept[:] = luma
        self._waiting.append((time_s, kept))

    def send(self, parent: wire.Parent) -> None:
        length = sum(wire.FRAME_HEADER.size + luma.size for _, luma in self._waiting)
        lead = wire.HEADER.pack(wire.FRAMES, length)
        while self._waiting:
            time_s, luma = self._waiting.popleft()
            header = wire.FRAME_HEADER.pack(time_s, *luma.shape, min(self.dropped, 0xFFFF))
            parent.socket.sendall(b"".join([lead, header, luma.data]))
            self._spare.append(luma)
            lead, self.dropped = b"", 0


def stream(parent: wire.Parent, spec: dict[str, Any]) -> None:
    """Keep the camera's own queue empty, and send a batch when one is due and asked for."""
    settings = msgspec.convert(spec["camera"], CameraSettings)
    capture = CAPTURES[settings.kind](settings, spec["width_px"], spec["frames_per_s"])
    limit, batch, due_s = FrameLimit(spec["frames_per_s"]), Batch(), 0.0
    while True:
        is_timely = capture.grab()
        now_s = parent.now_s()
        batch.dropped += not is_timely
        if not (is_timely and limit.admits(now_s)):
            continue
        luma = capture.grey()
        batch.add(
            now_s, np.rot90(luma, -settings.rotation_deg // 90) if settings.rotation_deg else luma
        )
        if now_s < due_s:
            continue
        if due_s:  # the first needs no asking
            try:
                request = parent.socket.recv(wire.FRAME_REQUEST.size, socket.MSG_DONTWAIT)
            except BlockingIOError:
                continue
            limit.frames_per_s = 1 / wire.FRAME_REQUEST.unpack(request)[0]
        batch.send(parent)
        due_s = wire.next_batch_s(now_s, spec["batch_s"])


if __name__ == "__main__":
    wire.serve(stream)
