"""picamera2: padded rows, cropped sensor modes, video's narrow range, and a capture that can hang.

The flag `small-memory` makes it a Zero 2, and `sensor-NAME` fits another sensor than the IMX219.
"""

import json
import os

import numpy as np
from libcamera import ColorSpace

from tests.support.fakes.scene import Scene

# Each mode's size, and the part of the sensor that it sees.
SENSORS = {
    "imx219": {
        (640, 480): (1000, 752, 1280, 960),
        (1640, 1232): (0, 0, 3280, 2464),
        (1920, 1080): (680, 692, 1920, 1080),
        (3280, 2464): (0, 0, 3280, 2464),
    },
    "imx708": {
        (1536, 864): (768, 432, 3072, 1728),
        (2304, 1296): (0, 0, 4608, 2592),
        (4608, 2592): (0, 0, 4608, 2592),
    },
    "imx296": {(1456, 1088): (0, 0, 1456, 1088)},
}
TUNINGS = ("imx219_noir.json", "imx708_noir.json")
SMALL_MEMORY_BYTES = 32 << 20
VIDEO_RANGE = bytes(round(16 + level * 219 / 255) for level in range(256))


class Picamera2:
    """As in 0.3.38, libcamera keeps the tuning that it started with until a camera is closed."""

    libcamera = None

    @staticmethod
    def global_camera_info():
        Picamera2.libcamera = Picamera2.libcamera or {"tuning": None}
        return [] if Scene().is_set("camera-absent") else [{"Num": 0}]

    @staticmethod
    def load_tuning_file(tuning_file, dir=None):
        if tuning_file not in TUNINGS:
            raise RuntimeError("Tuning file not found")
        return {"file": tuning_file}

    def __init__(self, camera_num=0, tuning=None):
        self._scene = Scene()
        model = next((name for name in SENSORS if self._scene.is_set(f"sensor-{name}")), "imx219")
        self._modes = SENSORS[model]
        self.camera_properties = {"Model": model}
        self.camera_controls = {"FrameDurationLimits": ()}
        if model == "imx708":
            self.camera_controls["AfMode"] = (0, 2, 0)
        self.sensor_resolution = max(self._modes)
        Picamera2.libcamera = Picamera2.libcamera or {"tuning": tuning}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        Picamera2.libcamera = None

    @property
    def sensor_modes(self):
        for size in self._modes:
            self._allocate_raw(size, 4)
        return [{"size": s, "bit_depth": 10, "crop_limits": c} for s, c in self._modes.items()]

    def _allocate_raw(self, size, count):
        needed_bytes = count * size[0] * size[1] * 10 // 8
        if needed_bytes > SMALL_MEMORY_BYTES and self._scene.is_set("small-memory"):
            raise OSError(12, "Cannot allocate memory")

    def create_video_configuration(
        self, *, main, controls, buffer_count, queue, raw=(), sensor=None, colour_space=None
    ):
        return {
            "main": main,
            "raw_buffers": 0 if raw is None else buffer_count,
            "sensor_size": sensor["output_size"] if sensor else main["size"],
            "controls": controls,
            "colour_space": colour_space or ColorSpace.Smpte170m(),
        }

    def configure(self, configuration):
        assert configuration["main"]["format"] == "YUV420"
        for name in configuration["controls"].keys() - self.camera_controls.keys():
            raise RuntimeError(f"Control {name} is not advertised by libcamera")
        wanted = configuration["sensor_size"]
        mode = min((s for s in self._modes if s >= tuple(wanted)), default=self.sensor_resolution)
        self._allocate_raw(mode, configuration["raw_buffers"])
        self._size = configuration["main"]["size"]
        self._levels = None if configuration["colour_space"] == ColorSpace.Sycc() else VIDEO_RANGE
        settings = {**configuration, **self.libcamera, "mode": mode, "sees": self._modes[mode]}
        (self._scene.folder / "picamera2.json").write_text(json.dumps(settings))

    def start(self):
        shape = self._size[1] * 3 // 2, self._scene.facts["stride"]
        self._buffer = np.frombuffer(bytearray(os.urandom(shape[0] * shape[1])), np.uint8)
        self._buffer = self._buffer.reshape(shape)

    def capture_array(self, name):
        width, height = self._size
        self._scene.wait_for_frame()
        with self._scene.meter:
            picture = np.frombuffer(self._scene.picture().translate(self._levels), np.uint8)
            self._buffer[:height, :width] = picture.reshape(-1, width)[:height]
        return self._buffer.copy()  # as the real one does
