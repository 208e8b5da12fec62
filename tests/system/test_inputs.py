"""`dolor run` on a hospital's own equipment: a real RTSP server, and a real LSL outlet."""

import json
from pathlib import Path

import numpy as np
import pytest

from dolor.core.faults import Fault
from dolor.core.records import SIGNALS, Frame
from dolor.demo.simulation.patient import SimulatedPatient
from dolor.demo.simulation.signals import SimulatedSignals
from tests.support.broker import wait_until
from tests.support.fakes.rig import Rig
from tests.support.lsl import live_and_replayed
from tests.support.rtsp import PASSWORD, IpCamera, encode

RATE_HZ = 256


def film(path: Path, expression: str) -> Path:
    samples = SimulatedPatient(script=[(expression, 60)], signals=False).samples(9)
    return encode(path, (s.luma for s in samples if isinstance(s, Frame) and s.time_s > 1), 10)


def test_pain_raises_an_alert_through_an_ip_camera_after_a_cut(tmp_path, broker):
    ward = broker.subscribe(receipts=True)
    with Rig(tmp_path) as rig, IpCamera(tmp_path) as camera:
        camera.play(film(tmp_path / "calm.mp4", "calm"))
        rig.configure(f'[camera]\nkind = "rtsp"\nurl = "{camera.url}"\n', broker.toml())
        rig.start("run")
        assert not ward.wait_for("assessment", 120, state="no_signs")["simulated"]
        camera.cut()
        cut = ward.wait_for("assessment", reason=Fault.CAMERA_SILENT)
        wait_until(lambda: "Connection refused" in json.dumps(ward.messages("status")))
        camera.play(film(tmp_path / "pain.mp4", "pain"))
        alert = ward.wait_for("alert", 120, kind="pain", event="raised")
    assert cut["state"] == "cannot_assess"
    assert alert["time"] > cut["time"]
    assert not [m for m in ward.messages("assessment", state="no_signs") if m["time"] > cut["time"]]
    assert PASSWORD[:6] not in rig.log + str([message.payload for message in ward.raw])


def test_signals_through_lsl_agree_with_a_replay_of_the_same_file(tmp_path):
    blocks = list(SimulatedSignals(0, RATE_HZ).blocks(0, 30, 0))
    columns = [np.concatenate([b.values for b in blocks if b.signal == s]) for s in SIGNALS]
    rows = np.column_stack([np.arange(len(columns[0])) / RATE_HZ, *columns])
    path = tmp_path / "body.csv"
    np.savetxt(path, rows, "%.8f", ",", header="time,eda,ecg,emg", comments="")
    pairs = live_and_replayed(tmp_path, [path], 24)
    for live, replayed in pairs[-3:]:
        assert live["sensors"] == replayed["sensors"] == dict.fromkeys(SIGNALS, "ok")
        found, expected = (np.array([*r["features"].values()], float) for r in (live, replayed))
        assert found == pytest.approx(expected, rel=0.01, abs=1e-4, nan_ok=True)
