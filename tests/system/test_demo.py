import json
import subprocess
import sys

import numpy as np
from rich.console import Console

from dolor.core.records import Frame
from dolor.demo.simulation.patient import SimulatedPatient
from dolor.demo.views import LiveView
from tests.support.beds import ScriptedBed


def demo(*options):
    command = [sys.executable, "-m", "dolor", "demo", *options]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_smile_raises_nothing_and_the_pain_raises_one_alert():
    result = demo("--seconds", "120", "--json")
    assert (result.returncode, result.stderr) == (0, "")
    got = [json.loads(line) for line in result.stdout.splitlines()]
    assert all(message["simulated"] for message in got)
    assert [m["time"] for m in got if m["type"] == "assessment"] == list(range(1, 121))
    [raised] = [m for m in got if m.get("event") == "raised"]
    assert (raised["kind"], SimulatedPatient().expression_at(raised["time"])) == ("pain", "pain")
    assert raised["why"]


def test_into_a_pipe_it_prints_plain_lines_labelled_simulated():
    result = demo("--seconds", "3")
    assert result.returncode == 0
    assert "SIMULATED" in result.stdout
    assert "0:01  Learning the baseline" in result.stdout


def test_the_live_screen_shows_state_score_and_alert(monkeypatch):
    screen = Console(record=True, width=80)
    monkeypatch.setattr("dolor.demo.views.Console", lambda: screen)
    view = LiveView()
    with view.open("mqtt://127.0.0.1:1"):
        view.show_patient(Frame(0, np.zeros((240, 320), np.uint8)), "pain")
        for message in ScriptedBed().play(calm=30, pain=10):
            view.show(message)
    text = screen.export_text()
    for words in ("SIMULATED", "SIGNS OF PAIN", "0.90", "PAIN ALERT raised (low): brow lowered"):
        assert words in text
