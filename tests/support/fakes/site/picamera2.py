"""picamera2 with an IMX219: padded rows, cropped sensor modes, and a capture that can hang."""

import json
import os
from types import MappingProxyType

import numpy as np

from tests.support.fakes.scene import Scene

FULL = (0, 0, 3280, 2464)


class Picamera2:
    """As in 0.3.38, libcamera keeps the tuning that it started with until a camera is closed."""

    libcamera = None
    camera_properties = MappingProxyType({"Model": "imx219"})
    sensor_modes = (
        {"size": (640, 480), "bit_depth": 10, "crop_limits": (1000, 752, 1280, 960)},
        {"size": (1640, 1232), "bit_depth": 10, "crop_limits": FULL},
        {"size": (1920, 1080), "bit_depth": 10, "crop_limits": (680, 692, 1920, 1080)},
        {"size": (3280, 2464), "bit_depth": 10, "crop_limits": FULL},
    )

    @staticmethod
    def global_camera_info():
        Picamera2.libcamera = Picamera2.libcamera or {"tuning": None}
        return [] if Scene().is_set("camera-absent") else [{"Model": "imx219", "Num": 0}]

    @staticmethod
    def load_tuning_file(tuning_file, dir=None):
        return {"file": tuning_file}

    def __init__(self, camera_num=0, tuning=None):
        self._scene = Scene()
        Picamera2.libcamera = Picamera2.libcamera or {"tuning": tuning}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        Picamera2.libcamera = None

    def create_video_configuration(self, *, main, controls, buffer_count, queue, sensor=None):
        return {"main": main, "sensor": sensor or {"output_size": (640, 480)}, "controls": controls}

    def configure(self, configuration):
        assert configuration["main"]["format"] == "YUV420"
        self._size = configuration["main"]["size"]
        settings = json.dumps({**configuration, **self.libcamera})
        (self._scene.folder / "picamera2.json").write_text(settings)

    def start(self):
        shape = self._size[1] * 3 // 2, self._scene.facts["stride"]
        self._buffer = np.frombuffer(bytearray(os.urandom(shape[0] * shape[1])), np.uint8)
        self._buffer = self._buffer.reshape(shape)

    def capture_array(self, name):
        width, height = self._size
        picture = np.frombuffer(self._scene.next_picture(), np.uint8)
        self._buffer[:height, :width] = picture.reshape(height, width)
        return self._buffer.copy()
