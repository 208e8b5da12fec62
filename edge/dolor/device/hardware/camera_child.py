"""The camera's process. A capture can block for ever, and only a process can be killed."""

import math
import socket
from typing import Any

import msgspec
import numpy as np

from dolor.config import CameraSettings
from dolor.core.pacing import FrameLimit
from dolor.core.records import Image
from dolor.device.hardware import wire
from dolor.device.hardware.capture import CAPTURES

MAX_WAITING_FRAMES = 24


class Batch:
    """The frames that wait, laid out as they are sent. When it is full, the oldest gives way."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self._times_s: list[float] = []
        self._frame_bytes = wire.FRAME_HEADER.size + math.prod(shape)
        self._message = np.empty(
            wire.HEADER.size + MAX_WAITING_FRAMES * self._frame_bytes, np.uint8
        )
        self._frames = self._message[wire.HEADER.size :].reshape(MAX_WAITING_FRAMES, -1)
        self._pictures = [f[wire.FRAME_HEADER.size :].reshape(shape) for f in self._frames]
        self.dropped = 0

    def add(self, time_s: float, luma: Image) -> None:
        if len(self._times_s) == MAX_WAITING_FRAMES:
            self._frames[:-1] = self._frames[1:]
            del self._times_s[0]
            self.dropped += 1
        self._pictures[len(self._times_s)][...] = luma
        self._times_s.append(time_s)

    def send(self, parent: wire.Parent) -> None:
        message, at = self._message.data, wire.HEADER.size
        for time_s in self._times_s:
            wire.FRAME_HEADER.pack_into(message, at, time_s, *self.shape, min(self.dropped, 0xFFFF))
            at, self.dropped = at + self._frame_bytes, 0
        wire.HEADER.pack_into(message, 0, wire.FRAMES, at - wire.HEADER.size)
        parent.socket.sendall(message[:at])
        self._times_s.clear()


def stream(parent: wire.Parent, spec: dict[str, Any]) -> None:
    """Keep the camera's own queue empty, and send a batch when one is due and asked for."""
    settings = msgspec.convert(spec["camera"], CameraSettings)
    capture = CAPTURES[settings.kind](settings, spec["width_px"], spec["frames_per_s"])
    limit, batch, due_s = FrameLimit(spec["frames_per_s"]), Batch((0, 0)), 0.0
    while True:
        is_timely = capture.grab()
        now_s = parent.now_s()
        batch.dropped += not is_timely
        if not (is_timely and limit.admits(now_s)):
            continue
        luma = capture.grey()
        if settings.rotation_deg:
            luma = np.rot90(luma, -settings.rotation_deg // 90)
        if luma.shape != batch.shape:
            batch = Batch(luma.shape)
        batch.add(now_s, luma)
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
