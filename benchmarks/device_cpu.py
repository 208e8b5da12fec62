"""The CPU of all of `dolor run`'s processes together, less what the fake hardware costs.

One bed has a camera alone and one has three converters too. Each `--beside` Python runs the same
two beds at the same time, with the dolor that it has installed. Run it as
`python -m benchmarks.device_cpu`.
"""

import contextlib
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click
import psutil

from benchmarks.device_scene import scene, scene_options
from dolor.core.records import Sample
from tests.support.broker import Broker
from tests.support.fakes.rig import PICAMERA, Rig

BEDS = ("camera", "camera and converters")
MIB = 1 << 20


class LiveBed(contextlib.ExitStack):
    def __init__(self, folder: Path, samples: list[Sample], kind: str) -> None:
        super().__init__()
        self.rig = self.enter_context(Rig(folder, samples))
        broker = self.enter_context(Broker(folder / "broker", secure=True))
        self.ward = broker.subscribe(receipts=True)
        chips = self.rig.chips() if kind == BEDS[1] else ""
        self.rig.configure(PICAMERA, chips, broker.toml("bed1"))

    def start(self, python: str) -> None:
        self.rig.rewind()
        self._service = psutil.Process(self.rig.start("run", python=python).pid)
        self.ward.wait_for("assessment")

    @property
    def processes(self) -> list[psutil.Process]:
        return [self._service, *self._service.children()]

    def cpu_s(self) -> dict[str, float]:
        return {
            p.cmdline()[2].rpartition(".")[2]: sum(p.cpu_times()[:2]) - self.rig.faking_s(p.pid)
            for p in self.processes
        }

    def work_done(self, seconds: int) -> str:
        """A bed that sheds frames or cannot see would look cheap."""
        states = Counter(
            message["state"] for message in self.ward.messages("assessment")[-seconds:]
        )
        sensors = self.ward.messages("status")[-1]["details"]["sensors"]
        rates = ", ".join(f"{name} {details['rate_hz']:g}/s" for name, details in sensors.items())
        memory_mib = sum(process.memory_full_info().pss for process in self.processes) / MIB
        return f"{rates}; {dict(states)}; PSS {memory_mib:.0f} MiB"


@click.command()
@scene_options
@click.option("--beside", multiple=True, help="The Python of another installation.")
@click.option("--warm-up", default=40, show_default=True, help="Seconds, for the baseline.")
@click.option("--seconds", default=40, show_default=True)
def main(
    video: Path | None, signals: tuple[Path, ...], beside: tuple[str], warm_up: int, seconds: int
) -> None:
    samples = list(scene(video, signals))
    runs = [(kind, python) for kind in BEDS for python in (sys.executable, *beside)]
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        beds = [
            stack.enter_context(LiveBed(Path(folder, str(number)), samples, kind))
            for number, (kind, _) in enumerate(runs)
        ]
        for bed, (_, python) in zip(beds, runs, strict=True):
            bed.start(python)
        time.sleep(warm_up)
        before = [bed.cpu_s() for bed in beds]
        time.sleep(seconds)
        after = [bed.cpu_s() for bed in beds]
        for (kind, python), bed, start_s, end_s in zip(runs, beds, before, after, strict=True):
            shares = {name: (end_s[name] - start_s[name]) / seconds for name in end_s}
            total, parts = sum(shares.values()), (f"{n} {s:.2%}" for n, s in shares.items())
            if python == sys.executable:
                own = total
                print(f"{kind}: {total:.2%} of a core ({', '.join(parts)})")
            else:
                print(f"  {python}: {total:.2%} ({', '.join(parts)}); ratio {own / total:.2f}")
            print(f"    {bed.work_done(seconds)}")


if __name__ == "__main__":
    main()
