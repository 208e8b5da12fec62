"""Grey frames from picamera2, a USB or IP camera, or a Jetson's CSI port."""

import contextlib
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

import numpy as np

from dolor.config import CameraSettings
from dolor.core.records import Image

if TYPE_CHECKING:
    import cv2

OPEN_LIMIT_MS = 15_000  # opening waits for a key frame
MAX_DELAY_S = 1.0
MAX_LATE_RUN_S = 2.5
MAX_CLOCK_DRIFT = 0.002


class Capture(Protocol):
    def grab(self) -> bool:
        """Wait for the next frame, or raise. Say whether it is recent enough to use."""

    def grey(self) -> Image:
        """Return the frame last grabbed."""


def fitted(size: tuple[int, int], width_px: int) -> tuple[int, int]:
    """Return the even size of this width that keeps the aspect, so that nothing is cropped."""
    return width_px, 2 * round(size[1] * width_px / size[0] / 2)


class PiCapture:
    def __init__(self, settings: CameraSettings, width_px: int, frames_per_s: float) -> None:
        from picamera2 import Picamera2  # isort: skip
        import libcamera

        attached = len(Picamera2.global_camera_info())
        if int(settings.device) >= attached:
            raise OSError(f"not found: libcamera lists {attached} cameras")
        tuning = None
        if settings.night:
            # libcamera reads the tuning as it starts, and only closing a camera stops it again.
            with Picamera2(settings.device) as untuned:
                model = untuned.camera_properties["Model"].removesuffix("_noir")
            with contextlib.suppress(RuntimeError):  # not every sensor has one
                tuning = Picamera2.load_tuning_file(f"{model}_noir.json")
        self._camera = Picamera2(settings.device, tuning=tuning)
        # Left alone, a small size selects a sensor mode that sees only the middle of the bed. The
        # mode that bins 2 x 2 sees all of it. `sensor_modes` would say so, but it fills the
        # camera's memory with four raw buffers of each mode, which a Zero 2 does not have.
        width, height = self._camera.sensor_resolution
        self._width, self._height = fitted((width, height), width_px)
        period_us = round(1e6 / frames_per_s)
        controls: dict[str, object] = {"FrameDurationLimits": (period_us, period_us)}
        if "AfMode" in self._camera.camera_controls:
            controls["AfMode"] = libcamera.controls.AfModeEnum.Continuous
        configuration = self._camera.create_video_configuration(
            main={"size": (self._width, self._height), "format": "YUV420"},
            raw=None,
            sensor={"output_size": (width // 2, height // 2)},
            colour_space=libcamera.ColorSpace.Sycc(),  # black is 0, where video's is 16
            controls=controls,
            buffer_count=3,
            queue=False,
        )
        self._camera.configure(configuration)
        self._camera.start()

    def grab(self) -> bool:
        self._planes = self._camera.capture_array("main")
        return True

    def grey(self) -> Image:
        return self._planes[: self._height, : self._width]  # rows are padded to the stride


class OpenCvCapture:
    def __init__(self, camera: "cv2.VideoCapture", width_px: int) -> None:
        self._camera = camera
        self._width_px = width_px

    def grab(self) -> bool:
        if not self._camera.grab():
            raise OSError("gives no frames")
        return True

    def grey(self) -> Image:
        import cv2

        decoded, picture = self._camera.retrieve()
        if not decoded:
            raise OSError("gave a frame that cannot be decoded")
        if len(picture) == 1:  # OpenCV 4.11 hands over a BGR24 camera's buffer as one row
            width = round(self._camera.get(cv2.CAP_PROP_FRAME_WIDTH))
            height = round(self._camera.get(cv2.CAP_PROP_FRAME_HEIGHT))
            rows = picture[0, : picture.size - picture.size % height].reshape(height, -1)
            picture = rows[:, : 3 * width].reshape(height, width, 3)
        if picture.ndim == 3:
            picture = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
        height, width = picture.shape
        if width > self._width_px:  # the size was only a request
            size = fitted((width, height), self._width_px)
            picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        return np.asarray(picture, np.uint8)


class UsbCapture(OpenCvCapture):
    def __init__(self, settings: CameraSettings, width_px: int, frames_per_s: float) -> None:
        import cv2

        backend = cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
        camera = cv2.VideoCapture(settings.device, backend)
        if not camera.isOpened():
            raise OSError("cannot be opened: absent, in use, or not permitted")
        camera.set(cv2.CAP_PROP_FRAME_WIDTH, width_px)
        camera.set(cv2.CAP_PROP_FRAME_HEIGHT, width_px * 3 // 4)
        camera.set(cv2.CAP_PROP_FPS, frames_per_s)
        camera.set(cv2.CAP_PROP_BUFFERSIZE, 2)
        super().__init__(camera, width_px)


class RtspCapture(OpenCvCapture):
    def __init__(self, settings: CameraSettings, width_px: int, frames_per_s: float) -> None:
        # A packet lost over UDP smears the picture until the next key frame. Sound is not fetched.
        os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = (
            "rtsp_transport;tcp|allowed_media_types;video|analyzeduration;500000"
        )
        os.environ.pop("OPENCV_FFMPEG_LOGLEVEL", None)  # its errors say why a stream will not open
        import cv2

        options = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, OPEN_LIMIT_MS, cv2.CAP_PROP_N_THREADS, 1]
        camera = cv2.VideoCapture(str(settings.url), cv2.CAP_FFMPEG, options)
        if not camera.isOpened():
            raise OSError("the stream cannot be opened")
        super().__init__(camera, width_px)
        self._delay = StreamDelay()

    def grab(self) -> bool:
        import cv2

        super().grab()
        stamp_s = self._camera.get(cv2.CAP_PROP_POS_MSEC) / 1000
        return self._delay.is_timely(stamp_s, time.monotonic())


class StreamDelay:
    """Tells a frame that has queued on the way, by its stamp, from the quickest so far."""

    def __init__(self) -> None:
        self._offset_s = math.inf
        self._stamp_s = self._timely_s = 0.0

    def is_timely(self, stamp_s: float, now_s: float) -> bool:
        """Raise if frames stay late: a new connection has no queue."""
        step_s, self._stamp_s = stamp_s - self._stamp_s, stamp_s
        if step_s <= 0:  # no stamps, or the camera's clock was set
            self._offset_s = math.inf
        self._offset_s = min(self._offset_s + MAX_CLOCK_DRIFT * step_s, now_s - stamp_s)
        if now_s - stamp_s - self._offset_s <= MAX_DELAY_S:
            self._timely_s = now_s
        elif now_s - self._timely_s > MAX_LATE_RUN_S:
            raise OSError(
                "frames keep coming late: the network or this board needs a smaller stream"
            )
        return self._timely_s == now_s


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

    def grab(self) -> bool:
        if self._frames.readinto(self._luma.data) < self._luma.size:
            raise OSError(f"gst-launch-1.0 ended with status {self._launcher.wait()}")
        return True

    def grey(self) -> Image:
        return self._luma


CAPTURES: dict[str, Callable[[CameraSettings, int, float], Capture]] = {
    "picamera2": PiCapture,
    "usb": UsbCapture,
    "jetson": JetsonCapture,
    "rtsp": RtspCapture,
}
