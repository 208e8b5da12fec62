"""Telling a camera that has hung from a patient who lies still."""

from itertools import cycle, groupby, islice

import cv2
import pytest

from dolor.config import CameraSettings
from dolor.core.bundle.codec import load_bundle
from dolor.core.faults import Fault
from dolor.core.monitor import Monitor
from dolor.core.records import Frame
from dolor.demo.simulation.patient import SensorNoise, placement, portrait, scene
from dolor.device.feed import Feed
from dolor.device.governor import FrameRateGovernor
from dolor.device.hardware.camera import FROZEN_AFTER_S, Camera
from tests.support.beds import assessments_in
from tests.support.fakes.virtual import VirtualChild, VirtualTimeline, frame_message
from tests.support.rtsp import encode


@pytest.mark.parametrize(
    ("expression", "buffers"), [("calm", 1), ("pain", 1), ("calm", 2), ("calm", 5)]
)
def test_a_frozen_picture_stops_counting_and_fresh_frames_restore_it(expression, buffers):
    noise, calm = SensorNoise(), scene((portrait("calm")[0], placement()))
    stuck = cycle(
        [noise.add(scene((portrait(expression)[0], placement()))) for _ in range(buffers)]
    )
    child = VirtualChild(
        lambda s: [frame_message(s, next(stuck) if 40 <= s < 60 else noise.add(calm))]
    )
    feed = Feed([Camera(CameraSettings("usb"), child)], VirtualTimeline(), FrameRateGovernor(15))
    monitor, at = Monitor(load_bundle()), {}
    for sample in feed:
        at.update(
            (assessment.time_s, assessment) for assessment in assessments_in(monitor.push(sample))
        )
        if 68 in at:
            break
    assert at[39].state == at[68].state == "no_signs"
    assert {(at[s].state, at[s].reason, at[s].score) for s in range(43, 60)} == {
        ("cannot_assess", Fault.FROZEN, None)
    }
    assert child.starts == 2  # it was opened afresh once


def faults_of(kind, pictures, seconds):
    """Return the camera's fault at each tenth of a second, and how many frames it passed on."""
    settings = CameraSettings(kind, url="rtsp://127.0.0.1/bed" if kind == "rtsp" else None)
    camera = Camera(settings, VirtualChild(lambda s: [frame_message(s, next(pictures))]))
    camera.frames_per_s, faults, frames = 10, [], 0
    for step in range(10 * seconds):
        frames += sum(isinstance(sample, Frame) for sample in camera.poll(step / 10))
        faults.append(camera.reasons["face"])
    return faults, frames


@pytest.mark.parametrize("buffers", [3, 32])
def test_no_buffer_of_a_hung_driver_counts_twice(buffers):
    noise = SensorNoise()
    faults, frames = faults_of("usb", cycle([noise.add(scene()) for _ in range(buffers)]), 6)
    assert (faults[-1], frames) == (Fault.FROZEN, buffers)


def through_an_encoder(path, pictures, key_every):
    video = cv2.VideoCapture(str(encode(path, pictures, key_every, quality=35)))
    while (picture := video.read()[1]) is not None:
        yield cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)


def test_a_still_scene_through_an_ip_camera_repeats_and_is_not_frozen(tmp_path):
    noise, still = SensorNoise(), scene((portrait("sleep")[0], placement()))
    seen = list(through_an_encoder(tmp_path / "a.mp4", (noise.add(still) for _ in range(600)), 120))
    repeats = (len(list(run)) for _, run in groupby(picture.tobytes() for picture in seen))
    assert max(repeats) > 10 * FROZEN_AFTER_S
    assert faults_of("rtsp", iter(seen), 60) == ([None] * 600, 600)


@pytest.mark.parametrize("buffers", [1, 2])
def test_an_ip_camera_that_keeps_sending_the_same_is_frozen(tmp_path, buffers):
    noise, still = SensorNoise(), scene((portrait("calm")[0], placement()))
    stuck = islice(cycle([noise.add(still) for _ in range(buffers)]), 600)
    faults, _ = faults_of("rtsp", through_an_encoder(tmp_path / "a.mp4", stuck, 20), 60)
    assert set(faults[450:]) == {Fault.FROZEN}
