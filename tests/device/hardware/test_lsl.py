"""Choosing among streams, and the driver with its real child process on real outlets."""

import signal
import socket
from contextlib import closing

import numpy as np
import pytest

from dolor.config import PerSignal, SensorSettings
from dolor.core.faults import Fault
from dolor.core.records import SIGNALS, SignalBlock
from dolor.device.feed import Clock
from dolor.device.hardware.lsl_choice import Stream, absence, choose
from dolor.device.hardware.streams import Streams, streams_child
from tests.support.broker import wait_until
from tests.support.lsl import Lab

HERE = socket.gethostname()


def stream(name="amp", kind="", *channels, host=HERE, rate_hz=250):
    described = tuple((*channel, "", "")[:3] for channel in channels)
    return Stream(name, kind, f"{name}-7", host, rate_hz, described)


def blank(name="amp", kind="", **more):
    return stream(name, kind, ("",), **more)


def chosen(offered, **settings):
    """Return each signal's stream, channel and value for a reading of 1000, or its trouble."""
    return {
        signal: choice
        if isinstance(choice, str)
        else (
            choice[0].name,
            choice[1].index,
            pytest.approx(choice[1].convert(np.ones(1) * 1000)[0]),
        )
        for signal, choice in choose(offered, SensorSettings("lsl", **settings)).items()
    }


@pytest.mark.parametrize(
    ("streams", "expected"),
    [
        ([blank(kind="GSR"), blank("b", "EEG")], {"eda": ("amp", 0, 1000)}),
        ([blank("ECG chest")], {"ecg": ("ECG chest", 0, 1000)}),
        ([stream("a", "ECG", ("nSeq",), ("RAW0", "", "microvolts"))], {"ecg": ("a", 1, 1)}),
        ([stream("a", "ECG", ("HR", "", "bpm"), ("ECG (V)",))], {"ecg": ("a", 1, 1e6)}),
        (
            [stream("a", "EEG", ("Cz", "EEG"), ("AUX1", "EMG", "uV"), ("GSR", "AUX", "kOhm"))],
            {"emg": ("a", 1, 1), "eda": ("a", 2, 1)},
        ),
    ],
)
def test_signals_are_found_by_label_type_or_name_with_their_units(streams, expected):
    assert chosen(streams) == expected


def test_a_channel_and_a_unit_can_be_given():
    amplifier = [stream("a", "Misc", ("CH1", "", "counts"), ("CH2",))]
    settings = {"channels": PerSignal(eda="ch1", ecg="2", emg="CH9")}
    assert "set `units`" in chosen(amplifier, **settings)["eda"]
    assert chosen(amplifier, **settings, units=PerSignal(eda="nS")) == {
        "eda": ("a", 0, 1),
        "ecg": ("a", 1, 1000),
        "emg": "no stream has a channel 'CH9'",
    }


@pytest.mark.parametrize("named", ["amp", "ecg", "AMP-7", "amp@cart2"])
def test_a_stream_of_another_machine_is_listed_and_taken_only_if_named(named):
    remote = [blank(kind="ECG", host="cart2")]
    assert not chosen(remote)
    assert "amp@cart2" in absence(remote, SensorSettings("lsl"))
    assert chosen(remote, streams=(named,)) == {"ecg": ("amp", 0, 1000)}


def test_of_two_that_fit_neither_is_taken():
    carts = [blank(kind="ECG", host=host) for host in ("cart1", "cart2")]
    assert "name this patient's" in chosen(carts, streams=("ECG",))["ecg"]


def test_a_named_stream_that_is_absent_and_one_without_a_rate_are_faults():
    offered, names = [blank(kind="ECG", rate_hz=0)], ("amp", "wrist")
    assert "0 Hz" in chosen(offered, streams=names)["ecg"]
    assert absence(offered, SensorSettings("lsl", streams=names)) == "no stream 'wrist'"


def test_streams_join_late_stall_end_and_return(tmp_path, monkeypatch):
    ramp = np.arange(100_000) / 1000
    with Lab(tmp_path) as lab:
        monkeypatch.setenv("LSLAPICFG", lab.environment["LSLAPICFG"])
        clock, blocks = Clock(), []
        driver = Streams(streams_child(SensorSettings("lsl"), clock.origin_s))
        lab.enter_context(closing(driver))

        def until(**reasons):
            def polled():
                blocks.extend(s for s in driver.poll(clock.now_s()) if isinstance(s, SignalBlock))
                return driver.reasons == reasons

            wait_until(polled)

        until(**dict.fromkeys(SIGNALS, Fault.SENSOR_SILENT))
        heart = lab.stream(ramp, 250, "chest", "ECG", [("lead", "microvolts")])
        skin = lab.stream(np.full(9, 200.0), 32, "wrist", "GSR", [("", "kOhm")], clock_s=1.7e9)
        until(ecg=None, eda=None)
        assert all(abs(block.end_s - clock.now_s()) < 3 for block in blocks[-2:])
        skin.send_signal(signal.SIGSTOP)
        heart.kill()
        until(ecg=Fault.SENSOR_SILENT, eda=Fault.SENSOR_SILENT)
        skin.send_signal(signal.SIGCONT)
        lab.stream(ramp, 250, "chest", "ECG", [("lead", "microvolts")])
        until(ecg=None, eda=None)
        assert driver.details()["eda"]["missing_s"] > 0
        assert driver.details()["ecg"]["restarts"] == 0
    for block in blocks:
        if block.signal == "eda":
            assert np.allclose(block.values, 5)
        else:
            assert np.allclose(np.diff(block.values), 1e-6, atol=1e-9)
