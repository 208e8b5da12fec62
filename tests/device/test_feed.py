"""The feed when the processor is short."""

import numpy as np

from dolor.config import CameraSettings
from dolor.core.records import Frame, SignalBlock, Tick
from dolor.device.feed import Feed
from dolor.device.governor import FrameRateGovernor
from dolor.device.hardware.camera import Camera
from tests.support.fakes.virtual import VirtualChild, VirtualTimeline, frame_message
from tests.support.services import simulated_service


def test_on_a_slow_processor_it_sheds_frames_keeps_every_sample_and_alerts(
    tmp_path, broker, caplog
):
    ward, pushed = broker.subscribe(receipts=True), []
    agent, feed = simulated_service(tmp_path, broker)
    push = agent.step

    def slow_push(sample):
        if isinstance(sample, Frame):
            feed.timeline.time_s += 0.15
        elif isinstance(sample, SignalBlock):
            pushed.append(sample)
        elif isinstance(sample, Tick) and sample.time_s >= 85:
            feed.stop()
        return push(sample)

    agent.step = slow_push
    with agent:
        agent.run(feed)
        assert 58 < ward.wait_for("alert", kind="pain", event="raised")["time"] < 85
        face = agent.bed.status().details["sensors"]["face"]
    assert face["slowed"] == "the processor cannot keep up"
    assert face["target_hz"] <= 7.5  # after a calm minute it tries the next rate up
    assert "frame rate lowered to 5 a second" in caplog.text
    for signal in ("eda", "ecg", "emg"):
        blocks = [block for block in pushed if block.signal == signal]
        assert sum(len(block.values) for block in blocks) == blocks[-1].end_s * 512 >= 85 * 512


def test_a_quota_that_it_cannot_see_lowers_the_frame_rate(caplog):
    class Throttled(VirtualTimeline):
        def wait(self, drivers, until_s):
            self.time_s = (self.time_s + 0.1001) // 0.1 * 0.1  # it runs once in each period

    luma = np.zeros((240, 320), np.uint8)
    child = VirtualChild(lambda s: [frame_message(s, luma + round(10 * s) % 256)])
    feed = Feed([Camera(CameraSettings("usb"), child)], Throttled(), FrameRateGovernor(15))
    next(sample for sample in feed if sample.time_s > 30)
    assert feed.dropped_frames <= 1  # the first, at time 0
    assert feed.details()["face"]["target_hz"] <= 10
    assert "frame rate lowered to 10 a second: the processor cannot keep up" in caplog.text
