"""The Pico's framing and clock, and the real firmware on MicroPython through a pty."""

import os
import signal
import zlib

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dolor.config import Config
from dolor.core.faults import Fault
from dolor.core.records import SignalBlock
from dolor.device.feed import Clock
from dolor.device.hardware import pico
from dolor.device.hardware.clocksync import TICK_PERIOD_US, ClockSync
from dolor.device.hardware.sensors import Sensors, sampler_child
from tests.support.broker import wait_until
from tests.support.fakes.rig import Rig


def rows_of(sequence):
    return [(sequence * 31250 + row, 0x5AA5, sequence, row) for row in range(pico.ROWS)]


def framed(sequence, version=1):
    body = pico.HEADER.pack(pico.SYNC, version, sequence)
    body += b"".join(pico.ROW.pack(*row) for row in rows_of(sequence))
    return body + zlib.crc32(body).to_bytes(4, "little")


PLACES = st.integers(0, pico.FRAME_BYTES - 1)
DAMAGE = st.one_of(
    st.none(), st.tuples(st.sampled_from(["cut", "flip", "insert"]), PLACES, st.integers(1, 255))
)
JUNK = st.lists(st.sampled_from([pico.SYNC, b"\xa5", b"\x01", b">>> ", bytes(200)])).map(b"".join)


@given(st.lists(st.tuples(JUNK, DAMAGE), max_size=12), st.integers(1, 600))
def test_every_whole_frame_is_found_and_no_damaged_one(parts, chunk):
    stream, whole = framed(0), [0]
    for sequence, (junk, damage) in enumerate([*parts, (b"", None)], 1):
        frame = bytearray(framed(sequence))
        match damage:
            case None:
                whole.append(sequence)
            case "cut", place, _:
                del frame[min(place, pico.BODY_BYTES - 1) :]
            case "flip", place, bits:
                frame[place] ^= bits
            case "insert", place, byte:
                frame.insert(min(max(place, 3), pico.BODY_BYTES - 1), byte)
        stream += junk + frame
    deframer = pico.Deframer()
    found = [
        f for at in range(0, len(stream), chunk) for f in deframer.feed(stream[at : at + chunk])
    ]
    assert found == [rows_of(sequence) for sequence in whole]
    assert deframer.lost_frames == whole[-1] + 1 - len(whole)


@given(st.lists(st.binary(max_size=400), max_size=20))
def test_noise_gives_no_frames_and_is_not_kept(chunks):
    deframer = pico.Deframer()
    for chunk in chunks:
        assert deframer.feed(pico.SYNC + chunk) == []
        assert len(deframer._bytes) < pico.FRAME_BYTES


def test_newer_firmware_is_refused():
    with pytest.raises(ValueError, match="format 2"):
        pico.Deframer().feed(framed(0, version=2))


@pytest.mark.parametrize("drift", [-500e-6, 0, 500e-6])
def test_the_clock_follows_drift_through_wraps_and_stalls(drift):
    true_s = np.arange(0, 1200, 1 / 32)
    arrival_s = true_s + np.random.default_rng(0).exponential(0.004, len(true_s))
    arrival_s[(true_s > 600) & (true_s < 603)] = 603
    ticks_us = (true_s * (1 + drift) * 1e6 + TICK_PERIOD_US - 5e6).astype(int) % TICK_PERIOD_US
    clock = ClockSync()
    arrivals = zip(ticks_us.tolist(), np.maximum.accumulate(arrival_s).tolist(), strict=True)
    found_s = np.array([clock.observe(*arrival) for arrival in arrivals])
    assert abs(found_s - true_s)[320:].max() < 0.007  # uncorrected, it would reach 0.6 s
    assert abs(np.diff(found_s) * 32 - 1).max() < 0.003


def test_the_firmware_feeds_the_driver_and_survives_ctrl_c_and_unplugging(tmp_path):
    levels = {"eda": 5.0, "ecg": 0.5, "emg": -1.0}
    rig = Rig(tmp_path, [SignalBlock(s, 0, 512, np.full(512, v)) for s, v in levels.items()])
    settings = msgspec.toml.decode(rig.pico(), type=Config).sensors
    timeline, blocks = Clock(), []
    sensors = Sensors(settings, sampler_child(settings, timeline.origin_s), "")

    def poll_until(condition):
        def polled():
            blocks.extend(s for s in sensors.poll(timeline.now_s()) if isinstance(s, SignalBlock))
            return condition()

        wait_until(polled)

    try:
        poll_until(lambda: sensors.reasons["ecg"] == Fault.SENSOR_SILENT)
        assert "could not open port" in sensors.causes["ecg"]
        with rig.plug_in_pico() as firmware:
            poll_until(lambda: len(blocks) >= 3)
            port = os.open(settings.port, os.O_WRONLY | os.O_NOCTTY)
            os.write(port, b"\x03")
            os.close(port)
            firmware.send_signal(signal.SIGSTOP)  # as when a USB write stalls
            stalled_s = timeline.now_s()
            poll_until(lambda: timeline.now_s() > stalled_s + 0.5)
            firmware.send_signal(signal.SIGCONT)
            poll_until(
                lambda: sensors.complete_s > stalled_s + 1.5 and sensors.reasons["ecg"] is None
            )
            assert sensors.details()["ecg"]["lost_frames"] == 0
            assert sensors.details()["ecg"]["missing_s"] > 0.4
        poll_until(lambda: sensors.reasons["ecg"] == Fault.SENSOR_SILENT)
        with rig.plug_in_pico():
            poll_until(lambda: sensors.reasons["ecg"] is None)
    finally:
        sensors.close()
    for name, level in levels.items():
        values = np.concatenate([block.values for block in blocks if block.signal == name])
        assert np.nanmax(abs(values - level)) < 0.02


def test_the_firmware_starts_by_itself_and_samples_at_512_hz(tmp_path):
    rig, deframer, frames = Rig(tmp_path), pico.Deframer(), []
    with rig.plug_in_pico("main"), (tmp_path / "pico").open("rb", buffering=0) as port:
        while len(frames) < 32:
            frames += deframer.feed(port.read(4096))
    steps_us = np.diff([row[0] for rows in frames for row in rows]) % TICK_PERIOD_US
    assert np.median(steps_us) == pytest.approx(1e6 / 512, rel=0.02)
    assert deframer.lost_frames == 0
