"""What dolor 0.1 stored at a bed opens whole."""

import json
import shutil
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from dolor.cli import main
from dolor.config import load_config
from dolor.core.bundle.codec import load_bundle
from dolor.core.monitor import Monitor
from dolor.demo.simulation.patient import SimulatedPatient
from dolor.device.agent import Agent
from dolor.protocol.messages import AssessmentMessage, Discharge, encode
from tests.support.beds import assessments_in

STORED = Path(__file__).with_name("bed")
EXPECTED = json.loads((STORED / "expected.json").read_text())
(BUNDLE,) = (STORED / "state" / "models").glob("*.dolor")


def replay(*options):
    arguments = ["replay", "--json", "--recording", STORED / "recording", *options]
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize(("name", "options"), [("default", []), ("site", ["--bundle", BUNDLE])])
def test_a_recording_gives_the_scores_and_the_alert_that_it_gave(name, options):
    messages = replay(*options)
    scores = [message["score"] for message in messages if message["type"] == "assessment"]
    assert scores == pytest.approx(EXPECTED["scores"][name])
    assert [m["event"] for m in messages if m.get("kind") == "pain"] == ["raised"]


def test_a_bundle_with_face_heads_verifies_and_reads_a_face():
    arguments = ["verify", str(BUNDLE), "--trust", str(STORED / "key.pub")]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    monitor = Monitor(load_bundle(BUNDLE))
    samples = SimulatedPatient(script=(("calm", 33), ("pain", 60)), signals=False).samples(48)
    seen = assessments_in([output for sample in samples for output in monitor.push(sample)])
    assert (seen[31].state, seen[-1].state, seen[-1].in_episode) == ("no_signs", "pain_signs", True)


def test_a_device_keeps_its_model_alarm_log_and_baseline_through_an_upgrade(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    stopped_at = json.loads((STORED / "recording" / "recording.json").read_text())["started_at"]
    monkeypatch.setattr(time, "time", lambda: stopped_at + 120)
    for _ in range(2):  # the second start reads what the first wrote
        with Agent(load_config(tmp_path / "dolor.toml"), connect=False) as agent:
            status = agent.bed.status()
            assert (status.model, status.baseline, status.stay) == ("site-5", "confirmed", "")
            assert [alarm.id for alarm in status.alarms] == [EXPECTED["alarm"]]
            assert [entry.by for entry in status.log] == ["simulated nurse"]
            assert status.delivery.outbox >= 1
            samples = SimulatedPatient(script=(("pain", 60),)).samples(8)
            messages = [message for sample in samples for message in agent.step(sample)]
            seen = [message for message in messages if isinstance(message, AssessmentMessage)]
            assert seen[-1].state == "pain_signs" and "heart_rate_bpm_change" in seen[-1].vitals
    with Agent(load_config(tmp_path / "dolor.toml"), connect=False) as agent:
        agent.bed.inbox.put(encode(Discharge(by="n")))
        agent.step(None)
    assert b"face.npy" not in (tmp_path / "state" / "outbox-bed1.sqlite").read_bytes()
