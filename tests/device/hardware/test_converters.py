"""The real ADS1x15 driver and smbus2 on byte-level chips, in virtual time."""

import fcntl
import logging
import subprocess
import sys

import numpy as np
import pytest
import smbus2
from hypothesis import given
from hypothesis import strategies as st

from dolor.config import Config, EcgSettings, EdaSettings, EmgSettings, SensorSettings
from dolor.core.bundle.codec import load_bundle
from dolor.core.faults import Fault
from dolor.core.records import SIGNALS, SignalBlock, Tick
from dolor.device.bed import Bed
from dolor.device.feed import Feed
from dolor.device.governor import FrameRateGovernor
from dolor.device.hardware import ads1x15, wire
from dolor.device.hardware.ads1x15 import report, schedule
from dolor.device.hardware.resample import RATE_HZ, Resampler
from dolor.device.hardware.sensors import Sensors, converters_spec
from dolor.protocol.messages import AlertMessage, AssessmentMessage
from tests.support.fakes.gpio import GpioChip
from tests.support.fakes.i2c import Bus, Chip
from tests.support.fakes.rig import front_end_volts
from tests.support.fakes.virtual import VirtualChild, VirtualTimeline

BPM, SKIN_US, MUSCLE_MV = 75, 5.0, 0.1
TIMES_S = np.arange(0, 8, 1 / 2000)
NOISE = np.random.default_rng(0).standard_normal(len(TIMES_S))
TRACES = {
    "eda": SKIN_US + 0.02 * np.sin(2 * np.pi * TIMES_S / 8),
    "ecg": np.exp(-(((TIMES_S % (60 / BPM) - 0.3) / 0.014) ** 2)) + 0.01 * NOISE,
    "emg": MUSCLE_MV * NOISE,
}


def playing(signal):
    volts = front_end_volts(signal, TRACES[signal]).tolist()
    return lambda time_s: volts[int(time_s * 2000) % len(volts)]


class Bench:
    """Three chips on a bus, polled as the sampling process polls them."""

    def __init__(self, monkeypatch, tmp_path, kind="ads1115", speed=1.0, pins=()) -> None:
        bits = 16 if kind == "ads1115" else 12
        # The other input holds a voltage that no signal here comes near.
        self.chips = {s: Chip({0: playing(s), 1: lambda _: 3.0}, bits, speed) for s in SIGNALS}
        settings = SensorSettings(
            kind,
            eda=EdaSettings(address=0x48),
            ecg=EcgSettings(address=0x49, lead_off_pins=pins),
            emg=EmgSettings(address=0x4A, output="raw"),
        )
        self.chip_s, self._report_s = 0.0, wire.next_batch_s(0)
        bus = Bus(dict(enumerate(self.chips.values(), 0x48)), lambda: self.chip_s)
        monkeypatch.setattr(smbus2.smbus2, "ioctl", bus.ioctl)
        monkeypatch.setattr(ads1x15, "fcntl", bus)
        (tmp_path / "i2c").touch()
        opened = smbus2.SMBus(str(tmp_path / "i2c"))
        self._converters, self._rounds = schedule(opened, converters_spec(settings), bus.clock)
        self.sensors = Sensors(settings, VirtualChild(self._sample), str(tmp_path / "i2c"))
        self._feed = iter(Feed([self.sensors], VirtualTimeline(), FrameRateGovernor(15)))
        self.bed = Bed(Config(), load_bundle())
        self.blocks, self.messages = [], []

    def _sample(self, now_s):
        messages = []
        while self.chip_s < now_s:
            self.chip_s += 1 / RATE_HZ
            for converter in next(self._rounds):
                converter.poll()
            if self.chip_s >= self._report_s:
                self._report_s += wire.BATCH_S
                messages += report(self._converters)
        return messages

    def run_to(self, time_s):
        for sample in self._feed:
            self.messages += self.bed.push(sample)
            if isinstance(sample, SignalBlock):
                self.blocks.append(sample)
            elif isinstance(sample, Tick) and sample.time_s >= time_s:
                break
        return self.bed.monitor.latest

    def values(self, signal):
        return np.concatenate([block.values for block in self.blocks if block.signal == signal])

    def vitals(self, name):
        assessments = (m for m in self.messages if isinstance(m, AssessmentMessage))
        return np.array([m.vitals[name] for m in assessments if name in m.vitals])


@pytest.fixture
def bench(monkeypatch, tmp_path):
    return lambda **options: Bench(monkeypatch, tmp_path, **options)


@pytest.mark.parametrize(
    ("kind", "speed", "configs"),
    [
        ("ads1115", 0.9, [0x4283, 0x42E3, 0x42E3]),
        ("ads1115", 1.1, [0x4283, 0x42E3, 0x42E3]),
        ("ads1015", 0.9, [0x4263] * 3),
    ],
)
def test_no_stale_value_arrives_and_the_heart_rate_is_right(bench, kind, speed, configs):
    rig = bench(kind=kind, speed=speed)

    def leave_on_the_other_input():
        for chip in rig.chips.values():
            chip.write(bytes([1, 0x52, 0x03]), rig.chip_s)  # at its slowest rate
            chip.registers[0] = 24000

    leave_on_the_other_input()
    rig.run_to(8)
    leave_on_the_other_input()
    rig.run_to(16)
    assert [chip.registers[1] for chip in rig.chips.values()] == configs
    assert np.nanmax(abs(rig.values("eda") - SKIN_US)) < 0.06
    assert np.nanmax(abs(rig.values("ecg"))) < 1.1
    assert np.nanmax(abs(rig.values("emg"))) < 6 * MUSCLE_MV
    assert np.nanstd(rig.values("emg")) == pytest.approx(MUSCLE_MV, rel=0.05)
    rates_bpm = rig.vitals("heart_rate_bpm")
    assert len(rates_bpm) >= 5
    assert abs(rates_bpm - BPM).max() < 1
    rates_hz = [details["rate_hz"] for details in rig.sensors.details().values()]
    assert rates_hz == pytest.approx([128, 512, 512], abs=5)


def test_a_wiring_fault_stops_one_chip_only_and_raises_no_pain_alert(bench, caplog):
    rig = bench()
    rig.run_to(38)
    skin = rig.chips["eda"]
    skin.error = 121
    rig._sample(rig.chip_s + 4 / RATE_HZ)  # one read
    skin.error = None
    assert rig.run_to(40).sensors["eda"] == "ok"
    assert not caplog.records

    skin.error = 121
    assert rig.run_to(42).sensors == {"eda": Fault.SENSOR_SILENT, "ecg": "ok", "emg": "ok"}
    assert rig.run_to(70).sensors == {"eda": Fault.SENSOR_SILENT, "ecg": "ok", "emg": "ok"}
    skin.error = None
    skin.brown_out()
    assert set(rig.run_to(84).sensors.values()) == {"ok"}

    (warning,) = (
        r.getMessage()
        for r in caplog.records
        if r.name == "dolor.device.hardware.driver" and r.levelno >= logging.WARNING
    )
    assert all(part in warning for part in ("eda", "bus 1", "0x48", "errno 121"))
    assert not np.isnan(rig.values("ecg")).any()
    assert len(rig.values("ecg")) >= 84 * RATE_HZ - 20
    assert np.nanmax(abs(rig.values("eda") - SKIN_US)) < 0.03
    assert not [m for m in rig.messages if isinstance(m, AlertMessage) and m.kind == "pain"]


@pytest.mark.parametrize("errno", [121, 110, 5])
def test_a_chip_that_is_absent_at_the_start_shows_and_joins_later(bench, errno):
    rig = bench()
    rig.chips["ecg"].error = errno
    assert rig.run_to(2).sensors["ecg"] == Fault.SENSOR_SILENT
    assert f"errno {errno}" in rig.sensors.details()["ecg"]["cause"]
    rig.chips["ecg"].error = None
    assert rig.run_to(12).sensors["ecg"] == "ok"


def test_the_zeros_after_a_brown_out_never_arrive(bench):
    rig = bench()
    rig.run_to(2)
    rig.chips["eda"].brown_out()
    rig.run_to(4)
    assert np.nanmax(abs(rig.values("eda") - SKIN_US)) < 0.03
    assert not np.isnan(rig.values("eda")[-256:]).any()


@pytest.mark.parametrize(("signal", "volts"), [("eda", 1.65), ("ecg", 3.28), ("emg", 0.0)])
def test_a_loose_electrode_is_seen_in_the_voltage(bench, signal, volts):
    rig = bench()
    rig.run_to(1)
    rig.chips[signal].inputs[0] = lambda _: volts
    assert rig.run_to(3).sensors[signal] == "lead off"
    rig.chips[signal].inputs[0] = playing(signal)
    assert rig.run_to(4).sensors[signal] == "lead off"  # still settling
    assert rig.run_to(12).sensors[signal] == "ok"


def test_a_lead_off_pin_counts_even_if_it_only_flickers(bench, monkeypatch):
    pins = GpioChip()
    monkeypatch.setattr(fcntl, "ioctl", pins.ioctl)
    rig = bench(pins=(17, 27))
    rig.run_to(1)
    pins.drive(27, 1)
    pins.drive(27, 0)
    assert rig.run_to(2).sensors["ecg"] == "lead off"
    assert rig.run_to(11).sensors["ecg"] == "ok"
    rig.sensors.close()


def test_a_lead_off_pin_that_cannot_be_read_is_a_warning_and_costs_no_ecg(bench, monkeypatch):
    rig = bench(pins=(17,))  # on a file that is no GPIO chip
    assert rig.run_to(7).sensors["ecg"] == "ok"
    assert "line 17" in rig.sensors.details()["ecg"]["warning"]
    rig.chips["ecg"].inputs[0] = lambda _: 3.28
    assert rig.run_to(9).sensors["ecg"] == "lead off"
    monkeypatch.setattr(fcntl, "ioctl", GpioChip().ioctl)
    rig.run_to(10)
    assert rig.sensors.details()["ecg"]["warning"] is None
    rig.sensors.close()


@given(st.lists(st.lists(st.sampled_from([0.001, 0.002, 0.02, 0.1, 3.0, -0.01]), min_size=1)))
def test_resampled_time_only_goes_forward_and_gaps_are_marked(batches):
    resampler, time_s, end_s, seen_s = Resampler("ecg"), 5.0, 0.0, []
    for steps_s in batches:
        times_s = time_s + np.cumsum(steps_s)
        time_s = times_s[-1]
        seen_s += times_s.tolist()
        if block := resampler.push(times_s, 2 * times_s):
            assert block.start_s >= end_s
            end_s = block.end_s
            grid_s = block.start_s + np.arange(len(block.values)) / RATE_HZ
            present = ~np.isnan(block.values)
            assert np.allclose(block.values[present], 2 * grid_s[present])
            nearest_s = abs(grid_s[present, None] - np.array(seen_s)).min(1)
            assert (nearest_s <= 0.015).all()


@pytest.mark.parametrize("module", ["ads1x15", "pico"])
def test_the_samplers_import_no_numpy(module):
    code = f"import sys, dolor.device.hardware.{module}; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
