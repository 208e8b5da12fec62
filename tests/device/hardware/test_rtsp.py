"""The camera driver with its real child process, on a real RTSP server."""

import logging
from contextlib import closing

import numpy as np
import psutil
import pytest

from dolor.config import CameraSettings
from dolor.core.faults import Fault
from dolor.demo.simulation.patient import SensorNoise, placement, portrait, scene
from dolor.device.hardware.capture import StreamDelay
from tests.support.broker import wait_until
from tests.support.cameras import Mounted
from tests.support.rtsp import PASSWORD, IpCamera, encode

FACE = scene((portrait("calm")[0], placement()))


@pytest.fixture
def server(tmp_path):
    noise = SensorNoise()
    with IpCamera(tmp_path) as made:
        made.play(encode(tmp_path / "face.mp4", (noise.add(FACE) for _ in range(50)), 5))
        yield made


def test_a_stall_is_seen_and_the_picture_returns_with_its_full_range(server, tmp_path):
    (tmp_path / "password").write_text(f"{PASSWORD}\n")
    url = f"rtsp://nurse@127.0.0.1:{server.port}/bed1"
    mounted = Mounted(None, CameraSettings("rtsp", url=url, password_file=f"{tmp_path}/password"))
    with closing(mounted.camera):
        assert abs(mounted.next_frame() - FACE.astype(float)).mean() < 2.5
        with server.stalled():
            wait_until(lambda: mounted.poll() == Fault.CAMERA_SILENT)
        assert mounted.camera.causes["face"] == f"rtsp camera 127.0.0.1:{server.port}: no data"
        assert mounted.next_frame().shape == FACE.shape


def test_a_wrong_password_is_named_and_shows_nowhere(server, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG, "dolor")
    monkeypatch.setenv("OPENCV_VIDEOIO_DEBUG", "1")  # which prints the address
    monkeypatch.setenv("OPENCV_LOG_LEVEL", "DEBUG")
    url = f"rtsp://nurse:hunter2@127.0.0.1:{server.port}/bed1?password=hunter2"
    mounted = Mounted(None, CameraSettings("rtsp", url=url))
    with closing(mounted.camera):
        mounted.poll()
        listed = [(child.cmdline(), child.environ()) for child in psutil.Process().children()]
        wait_until(lambda: mounted.poll() == Fault.CAMERA_SILENT)
        assert "401" in mounted.camera.causes["face"]
        wait_until(lambda: mounted.poll() and "rtsp://..." in caplog.text)
    assert "hunter2" not in f"{listed} {caplog.text} {mounted.camera.details()}"


def test_frames_that_queued_are_dropped_and_those_after_them_are_not():
    stamps_s, delay = np.arange(0, 10, 0.1), StreamDelay()
    arrivals_s = 500 + np.where((stamps_s > 4) & (stamps_s < 6.05), 6.05, stamps_s)
    timely = np.array([delay.is_timely(*pair) for pair in zip(stamps_s, arrivals_s, strict=True)])
    assert timely.tolist() == ((stamps_s <= 4) | (stamps_s > 5.05)).tolist()


@pytest.mark.parametrize("pace", [0.0, 0.999, 1.001])
def test_a_camera_whose_clock_drifts_or_stands_is_never_late(pace):
    delay = StreamDelay()
    assert all(delay.is_timely(pace * now_s, now_s) for now_s in range(10_000))


def test_a_stream_that_falls_ever_further_behind_is_given_up():
    delay = StreamDelay()
    with pytest.raises(OSError, match="late"):
        for now_s in np.arange(0, 60, 0.1):
            delay.is_timely(0.97 * now_s, now_s)
