"""The service's side of a camera. The capture itself runs in `camera_child`."""

import json
import socket
from typing import Any

import numpy as np

from dolor.config import CameraSettings
from dolor.core.faults import Fault
from dolor.core.records import Frame, Sensor
from dolor.core.settings import VisionSettings
from dolor.device.hardware import wire
from dolor.device.hardware.child import Child
from dolor.device.hardware.driver import Driver, RateMeter

FROZEN_AFTER_S = 2.0
REOPEN_AFTER_S = 10.0  # a camera that was plugged in again needs a new handle
BLACK_LEVEL = 20
WIDTH_PX = {"qvga": 320, "vga": 640}


def camera_child(settings: CameraSettings, vision: VisionSettings, origin_s: float) -> Child:
    spec = {
        "camera": settings,
        "width_px": WIDTH_PX[vision.size],
        "frames_per_s": vision.max_frames_per_s,
    }
    return Child("dolor.device.hardware.camera_child", spec, origin_s)


class Camera(Driver):
    """Asks for one frame at a time, so none can queue."""

    def __init__(self, settings: CameraSettings, child: Child) -> None:
        super().__init__(["face"])
        self._settings = settings
        self._child = child
        self._rate = RateMeter()
        self._last_pixels = b""
        self._repeating_since_s: float | None = None
        self._reopen_s = 0.0

    @property
    def socket(self) -> socket.socket | None:
        return self._child.socket

    def close(self) -> None:
        self._child.close()

    def _collect(self, now_s: float) -> None:
        self._rate.add(now_s, 0)
        for kind, payload in self._child.receive(now_s):
            if kind == wire.FRAME:
                self._child.send(wire.FRAME_REQUEST.pack(1 / self.frames_per_s))
                self._take_frame(now_s, payload)
            else:
                self._report(
                    now_s, "face", Fault.CAMERA_SILENT, self._at(json.loads(payload)["trouble"])
                )

    def _take_frame(self, now_s: float, payload: bytes) -> None:
        time_s, height, width, dropped = wire.FRAME_HEADER.unpack_from(payload)
        pixels = payload[wire.FRAME_HEADER.size :]
        luma = np.frombuffer(pixels, np.uint8).reshape(height, width)
        self.dropped_frames += dropped
        # A working sensor always adds noise, so an exact repeat is no new look at the patient.
        if pixels != self._last_pixels:
            self._last_pixels, self._repeating_since_s = pixels, None
            self._child.trust()
            self._rate.add(now_s, 1)
            self._report(now_s, "face", None)
            self._ready.append(Frame(time_s, luma))
        elif self._repeating_since_s is None:
            self._repeating_since_s, self._reopen_s = now_s, now_s + REOPEN_AFTER_S
        elif now_s - self._repeating_since_s >= FROZEN_AFTER_S:
            reason = Fault.TOO_DARK if luma.max() <= BLACK_LEVEL else Fault.FROZEN
            self._report(now_s, "face", reason, self._at("the picture does not change"))
            if now_s >= self._reopen_s:
                self._reopen_s = now_s + 3 * REOPEN_AFTER_S
                self._child.replace(now_s)

    def _at(self, trouble: str) -> str:
        return f"{self._settings.kind} camera {self._settings.device}: {trouble}"

    def _figures(self, sensor: Sensor) -> dict[str, Any]:
        return {
            "source": self._settings.kind,
            "rate_hz": self._rate.per_s,
            "restarts": max(self._child.starts - 1, 0),
        }
