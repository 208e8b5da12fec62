"""A camera driver with its real child process."""

import contextlib

import psutil

from dolor.core.records import Frame
from dolor.core.settings import VisionSettings
from dolor.device.feed import Clock
from dolor.device.hardware.camera import Camera, camera_child
from tests.support.broker import wait_until


class Mounted:
    def __init__(self, rig, settings):
        self.rig, self.timeline, self.frames = rig, Clock(), []
        self.skipped_s = 0.0
        self.camera = Camera(
            settings, camera_child(settings, VisionSettings(), self.timeline.origin_s)
        )
        self.camera.frames_per_s = 15

    def poll(self):
        samples = self.camera.poll(self.timeline.now_s() + self.skipped_s)
        self.frames += [Frame(s.time_s, s.luma.copy()) for s in samples if isinstance(s, Frame)]
        self.camera.ask_for_more()
        return self.camera.reasons["face"]

    def next_frame(self):
        self.frames.clear()
        wait_until(lambda: self.poll() is None and self.frames)
        return self.frames[0].luma


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
