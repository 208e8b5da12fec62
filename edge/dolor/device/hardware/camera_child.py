"""The camera's process. A capture can block for ever, and only a process can be killed."""

import socket
from typing import Any

import msgspec
import numpy as np

from dolor.config import CameraSettings
from dolor.core.pacing import FrameLimit
from dolor.device.hardware import wire
from dolor.device.hardware.capture import CAPTURES


def stream(parent: wire.Parent, spec: dict[str, Any]) -> None:
    """Keep the camera's own queue empty, and send the first due frame after each request."""
    settings = msgspec.convert(spec["camera"], CameraSettings)
    capture = CAPTURES[settings.kind](settings, spec["width_px"], spec["frames_per_s"])
    limit, wanted, dropped = FrameLimit(spec["frames_per_s"]), True, 0
    while True:
        is_timely = capture.grab()
        now_s = parent.now_s()
        if not is_timely:
            dropped += 1
        if not (is_timely and limit.admits(now_s)):
            continue
        if not wanted:
            try:
                request = parent.socket.recv(wire.FRAME_REQUEST.size, socket.MSG_DONTWAIT)
            except BlockingIOError:
                dropped += 1
                continue
            limit.frames_per_s = 1 / wire.FRAME_REQUEST.unpack(request)[0]
        luma = capture.grey()
        if settings.rotation_deg:
            luma = np.rot90(luma, -settings.rotation_deg // 90)
        header = wire.FRAME_HEADER.pack(now_s, *luma.shape, min(dropped, 0xFFFF))
        parent.send((wire.FRAME, header + luma.tobytes()))
        wanted, dropped = False, 0


if __name__ == "__main__":
    wire.serve(stream)
