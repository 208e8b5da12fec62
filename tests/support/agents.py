"""Real `dolor run` processes that play a simulated muscle signal, and an engineer's commands."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from dolor.demo.simulation.signals import SimulatedSignals
from tests.support.broker import Broker, wait_until
from tests.support.updating import Device, Service, make_bundle


class Agents(contextlib.ExitStack):
    """Each bed starts on ward-2 with a learned baseline, as if it had been running for a while."""

    def __init__(self, folder: Path, broker: Broker) -> None:
        super().__init__()
        self.folder, self.broker = folder, broker
        self.key = folder / "keys" / "ward.key"
        self.devices: dict[str, Device] = {}
        self.processes: dict[str, subprocess.Popen] = {}
        self.engineer = folder / "dolor.toml"
        self.engineer.write_text(broker.toml("deploy"))
        self.heard = broker.subscribe(receipts=True)
        muscle = SimulatedSignals(0).blocks(0, 20, 0.0)[2].values
        rows = np.column_stack([np.arange(len(muscle)) / 512, muscle])
        np.savetxt(folder / "calm.csv", rows, "%.9f", ",", header="time,emg", comments="")

    def add(self, bed: str, **models: Any) -> Device:
        sensors = f'[sensors]\nkind = "playback"\nfiles = ["{self.folder / "calm.csv"}"]\n'
        setup = self.folder / bed, bed, self.key, sensors + self.broker.toml(bed)
        device = Device(*setup)
        with Service(device) as service:
            service.play(31)
        device.flash(make_bundle(2))
        self.devices[bed] = Device(*setup, **{"shadow_s": 3, **models})
        return self.devices[bed]

    def start(self, *beds: str) -> None:
        for bed in beds:
            arguments = ["run", "--config", self.devices[bed].config_path]
            self.processes[bed] = self._spawn("dolor", arguments, bed)
        for bed in beds:
            wait_until(lambda bed=bed: self._is_up(bed), 300)

    def deploy(self, bundle: Path, *options: object) -> subprocess.Popen:
        arguments = ["deploy", bundle, "--config", self.engineer, "--json", *options]
        return self._spawn("dolor_tools", arguments, "deploy")

    def fleet(self) -> dict[str, dict]:
        arguments = ["fleet", "--config", self.engineer, "--json"]
        return results_of(self._spawn("dolor_tools", arguments, "fleet"))

    def scoring_with(self, bed: str) -> str | None:
        heard = self.heard.messages("assessment", bed=bed)
        return heard[-1]["model"] if heard else None

    def gaps(self, bed: str) -> list[float]:
        """Return the seconds, from the first with a score, that brought the ward none."""
        heard = self.heard.messages("assessment", bed=bed)
        scored = [round(each["time"]) for each in heard if each["score"] is not None]
        return sorted(set(range(scored[0], round(heard[-1]["time"]) + 1)) - set(scored))

    def _is_up(self, bed: str) -> bool:
        assert self.processes[bed].poll() is None, (self.folder / f"{bed}.log").read_text()
        return self.scoring_with(bed) is not None

    def _spawn(self, package: str, arguments: list, name: str) -> subprocess.Popen:
        with (self.folder / f"{name}.log").open("a") as log:
            command = [sys.executable, "-m", package, *map(str, arguments)]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        self.enter_context(process)
        self.callback(process.kill)
        return process


def results_of(process: subprocess.Popen, timeout_s: float = 300) -> dict[str, dict]:
    lines = process.communicate(timeout=timeout_s)[0].splitlines()
    return {result["bed"]: result for result in map(json.loads, lines)}
