"""A fake device's view of the folder that a `Rig` prepared. Standard library only."""

import json
import os
import signal
import time
from array import array
from collections.abc import Callable
from pathlib import Path

from tests.support.fakes.i2c import Bus, Chip

ADDRESSES = {"eda": 0x48, "ecg": 0x49, "emg": 0x4A}
VOLTS_RATE_HZ = 1024
FRAMES_PER_S = 15


class Meter:
    """Adds up the CPU time spent in being fake, for a benchmark to take off: see `Rig.faking_s`.

    About one system call of each use escapes it, which stands for the call that was faked.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"faking-{os.getpid()}"
        self._spent_s = self._began_s = self._due_s = 0.0

    def __enter__(self) -> None:
        self._began_s = time.thread_time()

    def __exit__(self, *_: object) -> None:
        if (now_s := time.monotonic()) >= self._due_s:
            self._due_s = now_s + 0.25
            with self._path.open("a") as file:
                file.write(f"{self._spent_s}\n")
        self._spent_s += time.thread_time() - self._began_s


class Scene:
    def __init__(self) -> None:
        self.folder = Path(os.environ["DOLOR_FAKES"])
        self.facts = json.loads((self.folder / "scene.json").read_text())
        self.meter = Meter(self.folder)

    def now_s(self) -> float:
        return time.monotonic() - self.facts["started_s"]

    def is_set(self, flag: str) -> bool:
        return (self.folder / flag).exists()

    def volts(self, name: str) -> Callable[[float], float]:
        trace = array("f", (self.folder / f"{name}.volts").read_bytes())
        return lambda time_s: trace[int(time_s * VOLTS_RATE_HZ) % len(trace)]

    def wait_for_frame(self) -> None:
        time.sleep((1 - self.now_s() * FRAMES_PER_S % 1) / FRAMES_PER_S)

    def picture(self) -> bytes:
        """Return the grey rows that the camera sees now."""
        if self.is_set("camera-hangs"):
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            (self.folder / "camera-hangs").unlink()
            time.sleep(3600)
        number, size = int(self.now_s() * FRAMES_PER_S), self.facts["frame_bytes"]
        with (self.folder / "frames").open("rb") as frames:
            frames.seek(number % self.facts["frame_count"] * size + 1)
            return bytes([number % 256]) + frames.read(size - 1)  # a pixel of noise


class SceneBus(Bus):
    """Three chips that play the scene's signals, and come off the bus while a flag says so."""

    def __init__(self, scene: Scene) -> None:
        speeds = zip(ADDRESSES.items(), (1.0, 0.9, 1.1), strict=True)
        chips = {at: Chip({0: scene.volts(name)}, speed=speed) for (name, at), speed in speeds}
        super().__init__(chips, scene.now_s)
        self._scene = scene
        self._look_s = 0.0

    def ioctl(self, descriptor, request, argument):
        with self._scene.meter:
            self._follow_flags()
            super().ioctl(descriptor, request, argument)

    def _follow_flags(self) -> None:
        if (now_s := self.clock()) >= self._look_s:
            self._look_s = now_s + 0.2
            for name, address in ADDRESSES.items():
                chip = self.chips[address]
                chip.error = 121 if self._scene.is_set(f"{name}-absent") else None
                if chip.error:
                    chip.brown_out()
