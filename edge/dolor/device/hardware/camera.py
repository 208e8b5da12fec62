"""The service's side of a camera. The capture itself runs in `camera_child`."""

import math
import zlib
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import msgspec
import numpy as np

from dolor.config import CameraSettings
from dolor.core.errors import InputError
from dolor.core.faults import Fault
from dolor.core.records import Frame, Image, Sensor
from dolor.core.settings import VisionSettings
from dolor.device.hardware import wire
from dolor.device.hardware.child import LONGEST_RETRY_S, Child, ChildDriver
from dolor.device.hardware.driver import RateMeter

FROZEN_AFTER_S = 2.0
# An encoder leaves out a still scene's noise, so nothing need change until its next key frame.
COMPRESSED_FROZEN_AFTER_S = 30.0
REOPEN_AFTER_S = 8.0  # once frozen: a camera that was plugged in again needs a new handle
REOPEN_EVERY_S = 30.0
NETWORK_RETRY_S = 4.0
BLACK_LEVEL = 20
# A hung driver hands round its buffers, of which V4L2 allows 32. A hung encoder's cycle is longer.
REMEMBERED_PICTURES = 128
COMPRESSED_REMEMBERED_PICTURES = 1024
WIDTH_PX = {"qvga": 320, "vga": 640}


def camera_child(
    settings: CameraSettings,
    vision: VisionSettings,
    origin_s: float,
    batch_s: float = wire.FRAME_BATCH_S,
) -> Child:
    spec = {
        "camera": msgspec.structs.replace(
            settings, url=_with_password(settings), password_file=None
        ),
        "width_px": WIDTH_PX[vision.size],
        "frames_per_s": vision.max_frames_per_s,
        "batch_s": batch_s,
    }
    retry_s = NETWORK_RETRY_S if settings.url else LONGEST_RETRY_S
    return Child("dolor.device.hardware.camera_child", spec, origin_s, retry_s)


def _with_password(settings: CameraSettings) -> str | None:
    if settings.url is None or settings.password_file is None:
        return settings.url
    try:
        password = Path(settings.password_file).read_bytes().rstrip(b"\r\n")
    except OSError as error:
        raise InputError(f"{settings.password_file}: {error.strerror}") from None
    url = urlsplit(settings.url)
    return url._replace(netloc=f"{url.username}:{quote(password, '')}@{settings.place}").geturl()


class RecentPictures:
    """Remembers checksums, and no picture."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._checksums: dict[int, None] = {}  # in the order last seen

    def is_new(self, luma: Image) -> bool:
        checksum = zlib.crc32(luma[::8].tobytes())  # noise is in every row
        known = checksum in self._checksums
        if known:
            del self._checksums[checksum]
        elif len(self._checksums) == self._capacity:
            del self._checksums[next(iter(self._checksums))]
        self._checksums[checksum] = None
        return not known


class Camera(ChildDriver):
    """Asks for one batch at a time, so none can queue."""

    def __init__(self, settings: CameraSettings, child: Child) -> None:
        super().__init__(["face"], child)
        self._settings = settings
        self._rate = RateMeter()
        self._is_compressed = settings.kind == "rtsp"
        self._recent = RecentPictures(
            COMPRESSED_REMEMBERED_PICTURES if self._is_compressed else REMEMBERED_PICTURES
        )
        self._frozen_s = self._reopen_s = self._newest_s = math.inf
        self._has_asked = True

    @property
    def complete_s(self) -> float:
        return self._newest_s if self.reasons["face"] is None else math.inf

    def ask_for_more(self) -> None:
        if not self._has_asked:
            self._has_asked = True
            self._child.send(wire.FRAME_REQUEST.pack(1 / self.frames_per_s))

    def _collect(self, now_s: float) -> None:
        self._rate.add(now_s, 0)
        for kind, payload in self._child.receive(now_s):
            if kind == wire.FRAMES:
                self._has_asked = False
                self._take_frames(now_s, payload)
            else:
                self._report(
                    now_s,
                    "face",
                    Fault.CAMERA_SILENT,
                    self._at(msgspec.json.decode(payload)["trouble"]),
                )

    def _take_frames(self, now_s: float, payload: bytes | memoryview) -> None:
        at = 0
        while at < len(payload):
            self._newest_s, height, width, dropped = wire.FRAME_HEADER.unpack_from(payload, at)
            luma = np.ndarray((height, width), np.uint8, payload, at + wire.FRAME_HEADER.size)
            at += wire.FRAME_HEADER.size + luma.size
            self.dropped_frames += dropped
            self._take_frame(now_s, self._newest_s, luma)

    def _take_frame(self, now_s: float, time_s: float, luma: Image) -> None:
        # A working sensor always adds noise, so an exact repeat is no new look at the patient.
        if is_new := self._recent.is_new(luma):
            self._frozen_s = math.inf
        elif self._frozen_s == math.inf:
            patience_s = COMPRESSED_FROZEN_AFTER_S if self._is_compressed else FROZEN_AFTER_S
            self._frozen_s = now_s + patience_s
            self._reopen_s = self._frozen_s + REOPEN_AFTER_S
        if now_s >= self._frozen_s:
            reason = Fault.TOO_DARK if luma.max() <= BLACK_LEVEL else Fault.FROZEN
            self._report(now_s, "face", reason, self._at("the picture does not change"))
            if now_s >= self._reopen_s:
                self._reopen_s = now_s + REOPEN_EVERY_S
                self._child.replace(now_s)
        elif is_new or self._is_compressed:
            self._child.trust()
            self._rate.add(time_s, 1)
            self._report(now_s, "face", None)
            self._ready.append(Frame(time_s, luma))

    def _at(self, trouble: str) -> str:
        return f"{self._settings.kind} camera {self._settings.place}: {trouble}"

    def _figures(self, sensor: Sensor) -> dict[str, Any]:
        return {
            "source": self._settings.kind,
            "rate_hz": self._rate.per_s,
            "restarts": self._restarts,
        }
