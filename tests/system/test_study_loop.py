"""From a ward's beds and nurses to a new model on those beds, through a real Mosquitto."""

import json
import re
import shlex
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from dolor.core.records import SignalBlock, Tick
from dolor.demo.simulation.signals import SimulatedSignals
from dolor.device import clock
from dolor_tools.data.importers import load_dataset
from dolor_ward import clocks
from tests.support.broker import wait_until
from tests.support.training_data import tools, tools_json
from tests.support.updating import Device, Service, make_bundle, run
from tests.support.wards import running_ward

MANUAL = Path(__file__).parents[2] / "docs" / "training.md"
STEP_S = 5
SILENT, LOUD = ("bed1", "bed2", "bed3"), "bed4"
# Seconds, and the CPOT total that a nurse gives at their end.
SHIFT = [(100, 0), (70, 0), (70, 6), (100, 0), (70, 0), (70, 5)]


class MonitoredWard(ExitStack):
    """A ward and its beds, faster than life. The beds' time of day is three days behind."""

    def __init__(self, folder, broker, monkeypatch):
        super().__init__()
        self.seconds, began = 0, time.time() - 3600
        monkeypatch.setattr(clocks, "time", self._clock(began))
        monkeypatch.setattr(clock, "time", self._clock(began - 3 * 86400))
        self.ward = self.enter_context(running_ward(folder, broker.settings()))
        self.nurse = self.ward.client()
        self.key, self.services = folder / "keys" / "ward.key", {}
        for bed in (*SILENT, LOUD):
            kept = folder / ("later" if bed in ("bed3", LOUD) else "kept") / bed
            tables = (
                f'[sensors]\nkind = "simulated"\n[record]\nfolder = "{kept}"\n{broker.toml(bed)}'
            )
            tables += f"[study]\nsilent = {json.dumps(bed in SILENT)}\n"
            device = Device(folder / bed, bed, self.key, tables, max_disagreement=1)
            device.flash(make_bundle(2))
            self.services[bed] = self.enter_context(Service(device, connect=True))
            wait_until(lambda bed=bed: self.ward.station.history.last_clock(bed))
        self._muscles = {bed: SimulatedSignals(seed) for seed, bed in enumerate(self.services)}

    def _clock(self, began):
        def steady(*_):
            return 1000.0 + self.seconds

        return SimpleNamespace(
            time=lambda: began + self.seconds, monotonic=steady, clock_gettime=steady
        )

    def play(self, seconds, pain=False):
        for _ in range(seconds):
            self.seconds += 1
            for bed, service in self.services.items():
                values = self._muscles[bed].blocks(self.seconds - 1, self.seconds, pain)[2].values
                service.messages += service.step(
                    SignalBlock("emg", self.seconds - 1, 512.0, values)
                )
                service.messages += service.step(Tick(self.seconds))
            if not self.seconds % STEP_S:  # so that no message is long on its way
                wait_until(self._all_heard)

    def _all_heard(self):
        beds = self.ward.station.beds
        return all(
            beds[bed].assessment and beds[bed].assessment.time >= self.seconds
            for bed in self.services
        )

    def do(self, bed, action, **form):
        reply = self.nurse.post(f"/beds/{bed}/{action}", data=form)
        assert reply.status_code < 400, reply.text


def test_monitor_score_gather_train_compare_sign_and_deploy(tmp_path, broker, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Path("ward.toml").write_text("")
    Path("engineer.toml").write_text(broker.toml("deploy"))
    Path("fixed.dolor").write_bytes(make_bundle(2))
    with MonitoredWard(tmp_path, broker, monkeypatch) as unit:
        for number, (seconds, total) in enumerate(SHIFT):
            unit.play(seconds, pain=total > 0)
            for bed in unit.services:
                unit.do(bed, "score", scale="CPOT", total=total)
            if number == 0:
                unit.do("bed1", "score", scale="CPOT", total=8, key="a-mistake")
                unit.do("bed1", "strike", entry="a-mistake", why="wrong bed")
        unit.play(10)
        alerts = unit.services[LOUD].raised("pain")
        assert len(alerts) == 2
        assert not any(unit.services[bed].raised("pain") for bed in SILENT)

        (kept,) = (tmp_path / "later" / LOUD).iterdir()
        replay = "replay", "--recording", kept, "--bundle", "fixed.dolor", "--json"

        def replayed():
            lines = map(json.loads, run("dolor", *replay).stdout.splitlines())
            return [line["time"] for line in lines if line.get("event") == "raised"]

        wait_until(lambda: replayed() == [alert.time for alert in alerts])

        gathered = tools_json("gather", "later", "--config", "ward.toml", "--out", "later-patients")
        assert (gathered["patients"], gathered["scores"]) == (2, 2 * len(SHIFT))
        commands = re.findall(
            r"^dolor-tools ((?:gather|train|evaluate|study) .*)", MANUAL.read_text(), re.MULTILINE
        )
        outputs = {}
        for arguments in map(shlex.split, commands):
            result = tools(*arguments, *["--jobs", 1] * (arguments[0] != "gather"))
            assert result.exit_code == 0, result.output
            outputs[arguments[0]] = result.stdout
        assert outputs.keys() == {"gather", "train", "evaluate", "study"}
        pain = [row for row in load_dataset(Path("patients")).rows if row.label == "pain"]
        assert [row.end_s for row in pain] == pytest.approx([240, 480] * 2, abs=STEP_S)
        assert "SIMULATED" in outputs["study"]

        study = tools_json("study", "patients", "--bundle", "fixed.dolor", "--jobs", 1)
        assert (study["episodes"], study["episodes_caught"]["value"]) == (4, 1)
        assert (study["false_alerts"], study["auc"]["value"]) == (0, 1)
        assert study["unmet"][0] == "2 of 2 recordings are simulated"
        both = "--bundle", "new.dolor", "--against", "fixed.dolor", "--jobs", 1
        compared = tools_json("evaluate", "later-patients", *both)
        assert not compared["training_people"]
        for figures in (compared, compared["against"]):
            assert (figures["episodes_caught"]["value"], figures["false_alerts"]) == (1, 0)

        unit.do("bed3", "recording", on="false")
        unit.do("bed3", "recording", on="true")
        gathered = tools_json("gather", "later", "--config", "ward.toml", "--out", "later-patients")
        assert (gathered["recordings_withdrawn"], list(Path("later-patients").glob("bed3/*"))) == (
            1,
            [],
        )

        tools("train", "patients", "--out", "new.dolor", "--partial", "--version", 9, "--jobs", 1)
        assert tools("sign", "new.dolor", "--key", unit.key).exit_code == 0
        deploy = "deploy new.dolor --bed bed4 --watch 0 --config engineer.toml --json"
        command = [sys.executable, "-m", "dolor_tools", *deploy.split()]
        process = unit.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        unit.callback(process.kill)
        wait_until(lambda: unit.play(1) or process.poll() is not None, 300)
        assert json.loads(process.stdout.read())["stage"] == "done"
        unit.play(30)
        unit.play(30, pain=True)
        assert unit.services[LOUD].raised("pain")[2].model == "ward-2+new-9"
