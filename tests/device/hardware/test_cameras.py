"""The camera driver with its real child process, on fake picamera2, GStreamer and V4L2."""

import contextlib
import json
import time
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest

from dolor.config import CameraSettings
from dolor.core.faults import Fault
from dolor.core.safety import MIN_BRIGHTNESS
from dolor.device.hardware import child
from dolor.device.hardware.camera_child import MAX_WAITING_FRAMES
from dolor.device.hardware.capture import UsbCapture
from tests.support.broker import wait_until
from tests.support.cameras import Mounted, is_alive
from tests.support.fakes.rig import Rig, plain_scene

PICTURE = plain_scene()[0].luma


@pytest.fixture
def mount(tmp_path, monkeypatch):
    with contextlib.ExitStack() as stack:

        def mounted(kind="picamera2", stride=384, **options):
            rig = Rig(tmp_path, stride=stride)
            for name, value in rig.environment.items():
                monkeypatch.setenv(name, value)
            made = Mounted(rig, CameraSettings(kind, **options))
            stack.callback(made.camera.close)
            return made

        yield mounted


def is_picture(luma, expected=PICTURE):
    return luma.shape == expected.shape and np.count_nonzero(luma != expected) <= 1


@pytest.mark.parametrize("stride", [320, 384])
def test_padded_rows_give_the_same_picture(mount, stride):
    assert is_picture(mount(stride=stride).next_frame())


def test_picamera2_sees_the_whole_bed_at_night_and_turns_the_picture(mount, tmp_path):
    assert is_picture(mount(night=True, rotation_deg=90).next_frame(), PICTURE.T[:, ::-1])
    settings = json.loads((tmp_path / "picamera2.json").read_text())
    assert settings["mode"] == [1640, 1232]
    assert settings["tuning"] == {"file": "imx219_noir.json"}
    assert settings["controls"]["FrameDurationLimits"] == [66667, 66667]


@pytest.mark.parametrize(
    ("kind", "cause"),
    [("picamera2", "not found"), ("jetson", "status 1: Error generated. gstnvarguscamerasrc")],
)
def test_a_camera_that_is_absent_at_the_start_shows_and_joins_later(mount, kind, cause):
    mounted = mount(kind)
    mounted.rig.set("camera-absent")
    wait_until(lambda: mounted.poll() == Fault.CAMERA_SILENT)
    assert cause in mounted.camera.causes["face"]
    mounted.rig.set("camera-absent", False)
    assert is_picture(mounted.next_frame())


@pytest.mark.parametrize(
    ("sensor", "sees", "focus", "tuning"),
    [
        ("imx219", [0, 0, 3280, 2464], None, {"file": "imx219_noir.json"}),
        ("imx708", [0, 0, 4608, 2592], 2, {"file": "imx708_noir.json"}),
        ("imx296", [0, 0, 1456, 1088], None, None),
    ],
)
def test_each_sensor_starts_on_a_zero_2_uncropped_and_focused(mount, sensor, sees, focus, tuning):
    mounted = mount(night=True)
    mounted.rig.set("small-memory")
    mounted.rig.set(f"sensor-{sensor}")
    mounted.next_frame()
    found = json.loads((mounted.rig.folder / "picamera2.json").read_text())
    assert (found["sees"], found["controls"].get("AfMode"), found["tuning"]) == (
        sees,
        focus,
        tuning,
    )


def test_a_dark_room_is_dark_enough_to_be_called_so(mount):
    mounted = mount()
    (mounted.rig.folder / "frames").write_bytes(bytes([2]) * PICTURE.size)
    assert np.median(mounted.next_frame()) < MIN_BRIGHTNESS


def test_late_frames_are_dropped_and_counted(mount):
    mounted = mount()
    mounted.next_frame()

    def dawdle():
        mounted.frames.clear()
        time.sleep(3)
        mounted.poll()
        assert len(mounted.frames) <= MAX_WAITING_FRAMES
        return mounted.camera.dropped_frames

    wait_until(dawdle)


@pytest.mark.parametrize(("kind", "rounds"), [("picamera2", 20), ("jetson", 2)])
def test_a_capture_that_never_returns_is_killed_and_nothing_leaks(mount, kind, rounds):
    me = psutil.Process()

    def shared_memory():
        return {m.path for m in me.memory_maps() if Path(m.path).is_relative_to("/dev/shm")}

    before = set(me.children(recursive=True)), me.num_fds(), shared_memory()
    mounted, seen = mount(kind), set()
    for _ in range(rounds):
        mounted.next_frame()
        seen |= set(me.children(recursive=True)) - before[0]
        mounted.rig.set("camera-hangs")
        wait_until(lambda: mounted.poll() or not (mounted.rig.folder / "camera-hangs").exists())
        mounted.poll()
        mounted.skipped_s += 4  # of the 5 s allowed
        assert mounted.poll() == Fault.CAMERA_SILENT
        mounted.skipped_s += child.FIRST_RETRY_S
    mounted.next_frame()
    assert mounted.camera.details()["face"]["restarts"] >= rounds
    assert shared_memory() <= before[2]
    mounted.camera.close()
    assert set(me.children(recursive=True)) <= before[0]
    assert me.num_fds() <= before[1]
    wait_until(lambda: not any(is_alive(process) for process in seen))


@pytest.mark.parametrize("shape", [(720, 1280, 3), (1, -1)], ids=["rows", "flat, as from 4.11"])
def test_a_usb_camera_that_ignores_the_size_is_scaled_and_one_that_stops_raises(monkeypatch, shape):
    class WideCamera:
        plugged_in = True

        def __init__(self, device, backend): ...

        def set(self, name, value):
            return False

        def isOpened(self):  # noqa: N802
            return True

        def grab(self):
            return self.plugged_in

        def retrieve(self):
            return True, np.full((720, 1280, 3), (0, 0, 200), np.uint8).reshape(shape)

        def get(self, name):
            return {cv2.CAP_PROP_FRAME_WIDTH: 1280.0, cv2.CAP_PROP_FRAME_HEIGHT: 720.0}[name]

    monkeypatch.setattr(cv2, "VideoCapture", WideCamera)
    capture = UsbCapture(CameraSettings("usb"), 320, 15)
    capture.grab()
    assert np.array_equal(capture.grey(), np.full((180, 320), 60))
    WideCamera.plugged_in = False
    with pytest.raises(OSError, match="no frames"):
        capture.grab()


def test_a_missing_usb_camera_is_named(mount, tmp_path):
    mounted = mount("usb", device=str(tmp_path / "video9"))
    wait_until(lambda: mounted.poll() == Fault.CAMERA_SILENT)
    assert "video9: cannot be opened" in mounted.camera.causes["face"]
