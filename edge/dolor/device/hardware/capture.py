"""Grey frames from picamera2, a USB camera or a Jetson's CSI port."""

import os
import subprocess
import sys
from collections.abc import Callable
from typing import Protocol

import numpy as np

from dolor.config import CameraSettings
from dolor.core.records import Image


class Capture(Protocol):
    def grab(self) -> None:
        """Wait for the next frame, or raise."""

    def grey(self) -> Image:
        """Return the frame last grabbed."""


def fitted(size: tuple[int, int], width_px: int) -> tuple[int, int]:
    """Return the even size of this width that keeps the aspect, so that nothing is cropped."""
    return width_px, 2 * round(size[1] * width_px / size[0] / 2)


class PiCapture:
    def __init__(self, settings: CameraSettings, width_px: int, frames_per_s: float) -> None:
        from picamera2 import Picamera2

        attached = len(Picamera2.global_camera_info())
        if int(settings.device) >= attached:
            raise OSError(f"not found: libcamera lists {attached} cameras")
        tuning = None
        if settings.night:
            # libcamera reads the tuning as it starts, and only closing a camera stops it again.
            with Picamera2(settings.device) as untuned:
                model = untuned.camera_properties["Model"].removesuffix("_noir")
            tuning = Picamera2.load_tuning_file(f"{model}_noir.json")
        self._camera = Picamera2(settings.device, tuning=tuning)
        # Left alone, a small size selects a sensor mode that sees only the middle of the bed.
        mode = min(
            self._camera.sensor_modes,
            key=lambda mode: (-mode["crop_limits"][2] * mode["crop_limits"][3], mode["size"]),
        )
        self._width, self._height = fitted(mode["size"], width_px)
        period_us = round(1e6 / frames_per_s)
        configuration = self._camera.create_video_configuration(
            main={"size": (self._width, self._height), "format": "YUV420"},
            sensor={"output_size": mode["size"], "bit_depth": mode["bit_depth"]},
            controls={"FrameDurationLimits": (period_us, period_us)},
            buffer_count=3,
            queue=False,
        )
        self._camera.configure(configuration)
        self._camera.start()

    def grab(self) -> None:
        self._planes = self._camera.capture_array("main")

    def grey(self) -> Image:
        return self._planes[: self._height, : self._width]  # rows are padded to the stride


class UsbCapture:
    def __init__(self, settings: CameraSettings, width_px: int, frames_per_s: float) -> None:
        import cv2

        self._width_px = width_px
        backend = cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
        self._camera = cv2.VideoCapture(settings.device, backend)
        if not self._camera.isOpened():
            raise OSError("cannot be opened: absent, in use, or not permitted")
        self._camera.set(cv2.CAP_PROP_FRAME_WIDTH, width_px)
        self._camera.set(cv2.CAP_PROP_FRAME_HEIGHT, width_px * 3 // 4)
        self._camera.set(cv2.CAP_PROP_FPS, frames_per_s)
        self._camera.set(cv2.CAP_PROP_BUFFERSIZE, 2)

    def grab(self) -> None:
        if not self._camera.grab():
            raise OSError("gives no frames")

    def grey(self) -> Image:
        import cv2

        decoded, picture = self._camera.retrieve()
        if not decoded:
            raise OSError("gave a frame that cannot be decoded")
        if picture.ndim == 3:
            picture = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
        height, width = picture.shape
        if width > self._width_px:  # the size was only a request
            size = fitted((width, height), self._width_px)
            picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        return np.asarray(picture, np.uint8)


class JetsonCapture:
    """Reads from gst-launch, because pip's OpenCV has no GStreamer."""

    def __init__(self, settings: CameraSettings, width_px: int, frames_per_s: float) -> None:
        width, height = fitted(settings.sensor_size, width_px)
        self._luma = np.empty((height, width), np.uint8)
        ours, theirs = os.pipe()  # not stdout, where Argus prints
        pipeline = (
            f"nvarguscamerasrc sensor-id={settings.device} ! video/x-raw(memory:NVMM),"
            f"width={settings.sensor_size[0]},height={settings.sensor_size[1]},"
            f"framerate={round(frames_per_s)}/1 ! nvvidconv ! "
            f"video/x-raw,format=GRAY8,width={width},height={height} ! "
            f"queue leaky=downstream max-size-buffers=1 ! fdsink fd={theirs} sync=false"
        )
        self._launcher = subprocess.Popen(
            ["gst-launch-1.0", "-q", *pipeline.split()], pass_fds=[theirs]
        )
        os.close(theirs)
        self._frames = os.fdopen(ours, "rb")

    def grab(self) -> None:
        if self._frames.readinto(self._luma.data) < self._luma.size:
            raise OSError(f"gst-launch-1.0 ended with status {self._launcher.wait()}")

    def grey(self) -> Image:
        return self._luma


CAPTURES: dict[str, Callable[[CameraSettings, int, float], Capture]] = {
    "picamera2": PiCapture,
    "usb": UsbCapture,
    "jetson": JetsonCapture,
}
