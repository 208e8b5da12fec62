"""The service's loop, governor, log, settings, checks and units, without waiting on a clock."""

import fcntl
import logging
import os
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from dolor.config import CameraSettings, load_config
from dolor.core.bundle.codec import load_bundle
from dolor.core.errors import InputError
from dolor.core.faults import Fault
from dolor.core.monitor import Monitor
from dolor.core.records import Frame, SignalBlock, Tick
from dolor.core.vision.records import FaceView
from dolor.demo.simulation.patient import SensorNoise, placement, portrait, scene
from dolor.device.agent import Agent
from dolor.device.check.board import check_throttling
from dolor.device.check.mounting import judge_views
from dolor.device.feed import Feed
from dolor.device.governor import FrameRateGovernor
from dolor.device.hardware import host
from dolor.device.hardware.camera import Camera
from dolor.device.health import Health
from dolor.device.playback import play_simulated
from dolor.device.process import RepeatFilter
from tests.support.beds import assessments_in
from tests.support.broker import wait_until
from tests.support.fakes.gpio import GpioChip
from tests.support.fakes.rig import ROOT, program
from tests.support.fakes.virtual import VirtualChild, VirtualTimeline, frame_message

UNITS = ROOT / "systemd"


@pytest.mark.parametrize("expression", ["calm", "pain"])
def test_a_frozen_picture_stops_counting_and_fresh_frames_restore_it(expression):
    noise, calm = SensorNoise(), scene((portrait("calm")[0], placement()))
    stuck = noise.add(scene((portrait(expression)[0], placement())))
    child = VirtualChild(lambda s: [frame_message(s, stuck if 40 <= s < 60 else noise.add(calm))])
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


def simulated_service(tmp_path, broker, face=True, device="", limit_mib=4096, **mqtt):
    """The limit is high because the service shares its process with all of pytest."""
    device += f"\nmax_memory_mib = {limit_mib}"
    path = tmp_path / "dolor.toml"
    own = f'[device]\nstate_dir = "{tmp_path}"\n{device}\n[models]\ndrop_folders = []\n'
    path.write_text(own + broker.toml(**mqtt))
    feed = Feed([play_simulated(face, True)], VirtualTimeline(), FrameRateGovernor(15))
    return Agent(load_config(path)), feed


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


def test_the_light_flashes_until_a_receipt_comes(tmp_path, broker, monkeypatch):
    pins = GpioChip()
    monkeypatch.setattr(fcntl, "ioctl", pins.ioctl)
    ward, device = broker.subscribe(), f'gpio_chip = "{os.devnull}"\nalarm_pin = 22'
    agent, feed = simulated_service(tmp_path, broker, False, device, receipt_timeout_s=0.2)
    push, steps = agent.step, {}

    def scripted_push(sample):
        for message in (messages := push(sample)):
            steps.pop(message.time, lambda: None)()
        return messages

    def lose_receipts():
        assert pins.levels[22] == [0]
        agent.bed.set_fault("model", "a fault, for something to deliver")
        agent.bed.push(None)
        wait_until(lambda: agent.bed.delivery_failing)

    def send_receipts():
        ward.receipts = True
        wait_until(lambda: not agent.bed.delivery_failing)

    steps.update({2: lose_receipts, 7: send_receipts, 8: feed.stop})
    agent.step = scripted_push
    with agent:
        agent.run(feed)
        assert pins.levels[22] == [0, 1, 0, 1, 0, 1, 0]


def test_a_light_that_cannot_be_driven_is_an_alarm_and_stops_nothing(tmp_path, broker):
    ward, device = broker.subscribe(), f'gpio_chip = "{tmp_path}/absent"\nalarm_pin = 22'
    agent, feed = simulated_service(tmp_path, broker, False, device)
    with agent, closing(Health(agent.config, agent.bed, feed)):
        agent.step(Tick(1))
        assert "absent: line 22" in ward.wait_for("alert", cause="alarm light")["reason"]
        assert ward.wait_for("assessment")["time"] == 1


def test_it_stops_when_its_memory_is_over_the_limit(tmp_path, broker):
    agent, feed = simulated_service(tmp_path, broker, False, limit_mib=1)
    with pytest.raises(InputError, match="max_memory_mib"), agent:
        agent.run(feed)


def test_the_frame_rate_comes_back_ever_more_slowly():
    governor, rises_s = FrameRateGovernor(15), []
    for now_s in range(1000):
        before = governor.frames_per_s
        governor.note_frame(0.08)  # too slow for 15 a second, and fine for 10
        governor.review(now_s, 0)
        if governor.frames_per_s > before:
            rises_s.append(now_s)
        assert governor.frames_per_s in (10, 15)
    assert np.diff(rises_s).tolist() == [125, 245, 485]


@pytest.mark.parametrize(
    ("line", "files", "rate"),
    [
        ("0::/a", {"a/cpu.max": "10000 100000"}, 7.5),
        ("0::/a", {"a/cpu.max": "max 100000"}, 15),
        ("0::/a/b", {"a/b/cpu.max": "90000 100000", "a/cpu.max": "10000 100000"}, 7.5),
        ("1:cpu:/a", {"cpu/a/cpu.cfs_quota_us": "10000", "cpu/a/cpu.cfs_period_us": "100000"}, 7.5),
        ("1:cpu:/a", {"cpu/a/cpu.cfs_quota_us": "-1", "cpu/a/cpu.cfs_period_us": "100000"}, 15),
    ],
)
def test_a_small_cpu_quota_lowers_the_frame_rate_at_once(tmp_path, monkeypatch, line, files, rate):
    for name, content in {"own": line, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(host, "CGROUPS", tmp_path)
    monkeypatch.setattr(host, "OWN_CGROUPS", tmp_path / "own")
    governor = FrameRateGovernor(15, host.cpu_quota_cores())
    assert governor.frames_per_s == rate
    assert governor.reason == (None if rate == 15 else "the CPU quota is 10% of a core")


def test_a_repeated_line_is_held_back_and_counted():
    now_s, passed = 0.0, []
    quiet = RepeatFilter(lambda: now_s)
    for now_s in range(601):  # noqa: B007 - the clock reads it
        record = logging.makeLogRecord({"msg": "%s: lead off", "args": ("ecg",)})
        if quiet.filter(record):
            passed.append(record.getMessage())
    assert passed == ["ecg: lead off"] * 3 + ["ecg: lead off [597 repeats not logged]"]


@pytest.mark.parametrize(
    ("change", "failed"),
    [
        ({}, []),
        ({"eye_span_px": 25}, ["face size"]),
        ({"pitch_yaw_roll_deg": (0, -45, 0)}, ["face angle"]),
        ({"brightness": 15}, ["light"]),
        ({"brightness": 245}, ["light"]),
        ({"sharpness": 0}, ["blur"]),
    ],
)
def test_each_fault_of_the_mounting_is_told_apart(change, failed):
    view = replace(
        FaceView(np.zeros((66, 2)), np.ones(66), np.zeros(16), 60, (0, 0, 80), 120, 5), **change
    )
    assert [finding.check for finding in judge_views([view]) if finding.fix] == failed


@pytest.mark.parametrize(
    ("word", "verdicts"),
    [("0x0", ["ok", "ok"]), ("0x50005", ["fail", "fail"]), ("0x40000", ["ok", "warn"])],
)
def test_the_throttling_word_is_read(tmp_path, monkeypatch, word, verdicts):
    (tmp_path / "vcgencmd").write_text(f"#!/bin/sh\necho throttled={word}\n")
    (tmp_path / "vcgencmd").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert [finding.verdict for finding in check_throttling()][:2] == verdicts


@pytest.mark.parametrize("example", ["bed", "incubator", "laptop"])
def test_the_examples_load(example):
    assert load_config(UNITS / "examples" / f"{example}.toml").camera is not None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[camera]\nkind = "usb"\nrotation = 90', "unknown field `rotation`"),
        ('[camera]\nkind = "playback"', "`file`"),
        ("[sensors.eda]\n[sensors.ecg]", "its own `address`"),
        ('[sensors]\nkind = "pico"\nport = "x"\n[sensors.eda]\ninput = 3', "its own `input`"),
        ('[sensors.emg]\noutput = "envelope"', "wire the RAW pin"),
        ("[sensors.emg]", "missing required field `output`"),
        ("[study]\nsilent = true", r"needs \[record\]"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, cause):
    (tmp_path / "dolor.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_config(tmp_path / "dolor.toml")


@pytest.mark.parametrize("module", ["ads1x15", "pico"])
def test_the_samplers_import_no_numpy(module):
    code = f"import sys, dolor.device.hardware.{module}; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
