"""A folder of fake hardware, and real `dolor` processes that run on it."""

import contextlib
import json
import os
import pty
import shutil
import subprocess
import sys
import time
import tty
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from dolor.core.records import Frame, Sample, SignalBlock
from dolor.demo.simulation.signals import SimulatedSignals
from tests.support.broker import require
from tests.support.fakes.scene import ADDRESSES, FRAMES_PER_S, VOLTS_RATE_HZ

FAKES = Path(__file__).parent
ROOT = FAKES.parents[2]
PATH = os.pathsep.join([str(FAKES / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
PICAMERA = '[camera]\nkind = "picamera2"\n'


def program(name: str) -> str:
    return require(shutil.which(name, path=PATH), name)


def front_end_volts(signal: str, values: np.ndarray) -> np.ndarray:
    """Return what the Grove GSR, AD8232 or MyoWare puts out at 3.3 V."""
    if signal == "eda":
        ohms = 1e6 / values  # Seeed's formula, solved for the 10-bit reading
        return (ohms * 512 - 1e4 * 1024) / (ohms + 2e4) * 3.3 / 1024
    return np.clip(1.65 + values * {"ecg": 1.1, "emg": 0.2}[signal], 0, 3.3)


def plain_scene() -> list[Sample]:
    """Return a picture with no face in it, and a minute of calm signals."""
    picture = np.random.default_rng(0).integers(60, 200, (240, 320), np.uint8)
    return [Frame(0, picture), *SimulatedSignals(0, VOLTS_RATE_HZ).blocks(0, 60, 0)]


class Rig(contextlib.ExitStack):
    """The camera and the chips play `samples` (320 x 240 frames) in a loop."""

    def __init__(self, folder: Path, samples: Iterable[Sample] | None = None, stride=384) -> None:
        super().__init__()
        self.folder = folder
        self.config = folder / "dolor.toml"
        self.environment = {
            "DOLOR_FAKES": str(folder),
            "PATH": PATH,
            "PYTHONPATH": os.pathsep.join([str(FAKES / "site"), str(ROOT)]),
        }
        folder.mkdir(exist_ok=True)
        (folder / "i2c").touch()
        count = self._store(plain_scene() if samples is None else samples)
        self._facts = {"stride": stride, "frame_bytes": 320 * 240, "frame_count": count}
        self.rewind()

    def _store(self, samples: Iterable[Sample]) -> int:
        blocks: dict[str, list[SignalBlock]] = {}
        count = 0
        with (self.folder / "frames").open("wb") as frames:
            for sample in samples:
                if isinstance(sample, SignalBlock):
                    blocks.setdefault(sample.signal, []).append(sample)
                while isinstance(sample, Frame) and count <= sample.time_s * FRAMES_PER_S + 0.5:
                    frames.write(sample.luma.tobytes())
                    count += 1
        for signal, parts in blocks.items():
            values = np.concatenate([block.values for block in parts])
            at = np.arange(0, len(values) - 1, parts[0].rate_hz / VOLTS_RATE_HZ)
            volts = front_end_volts(signal, np.interp(at, np.arange(len(values)), values))
            volts.astype(np.float32).tofile(self.folder / f"{signal}.volts")
        return count

    def rewind(self) -> None:
        facts = {**self._facts, "started_s": time.monotonic()}
        (self.folder / "scene.json").write_text(json.dumps(facts))

    def set(self, flag: str, on: bool = True) -> None:
        """camera-hangs (once), camera-absent, eda-absent, ecg-absent..."""
        (self.folder / flag).touch() if on else (self.folder / flag).unlink()

    def chips(self) -> str:
        """Return the `[sensors]` tables for the three fake converters."""
        tables = "".join(f"[sensors.{name}]\naddress = {at}\n" for name, at in ADDRESSES.items())
        return f'[sensors]\ni2c_bus = "{self.folder}/i2c"\n{tables}output = "raw"\n'

    def pico(self) -> str:
        """Return the `[sensors]` tables for `plug_in_pico`."""
        tables = "".join(f"[sensors.{name}]\ninput = {n}\n" for n, name in enumerate(ADDRESSES))
        return f'[sensors]\nkind = "pico"\nport = "{self.folder}/pico"\n{tables}output = "raw"\n'

    @contextlib.contextmanager
    def plug_in_pico(self, module: str = "sampler") -> Iterator[subprocess.Popen]:
        ours, theirs = pty.openpty()
        tty.setraw(theirs)
        (self.folder / "pico").symlink_to(os.ttyname(theirs))
        boot = [FAKES / "pico" / "boot.py", self.folder, ROOT / "firmware", module]
        command = [program("micropython"), "-X", "heapsize=32M", *boot]
        firmware = subprocess.Popen(command, stdin=ours, stdout=ours)
        os.close(ours)
        try:
            yield firmware
        finally:
            firmware.kill()
            firmware.wait()
            os.close(theirs)
            (self.folder / "pico").unlink()

    def configure(self, *tables: str, device: str = "") -> None:
        own = f'[device]\nstate_dir = "state"\n{device}\n[models]\ndrop_folders = []\n'
        self.config.write_text(own + "".join(tables))

    def start(self, *arguments: str, python=sys.executable, **variables) -> subprocess.Popen:
        """Start `dolor ARGUMENTS --config ...`, with its output going to `output` and `log`."""
        command = [python, "-m", "dolor", *arguments, "--config", self.config]
        with (self.folder / "out").open("w") as out, (self.folder / "log").open("w") as log:
            environment = {**os.environ, **self.environment, **variables}
            process = subprocess.Popen(command, env=environment, stdout=out, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def faking_s(self, pid: int) -> float:
        """Return the CPU time that this process has spent inside the fakes."""
        path = self.folder / f"faking-{pid}"
        return float(path.read_text().split()[-1]) if path.exists() else 0.0

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text()

    @property
    def output(self) -> list[dict]:
        return [json.loads(line) for line in (self.folder / "out").read_text().splitlines()]
