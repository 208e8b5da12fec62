"""Benchmark inputs: QVGA video at 15 frames/s, and three signals at 512 Hz.

From real recordings they mix several people, so they measure cost only.
"""

import csv
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from dolor.core.errors import InputError
from dolor.core.records import SIGNALS, Floats
from dolor.demo.simulation.patient import SensorNoise, placement, portrait, scene
from dolor.demo.simulation.signals import SimulatedSignals
from dolor.replay.readers import read_signal_blocks
from dolor_tools.shipped.accuracy.stills import fit_to_frame, write_video

FRAMES_PER_S, RATE_HZ, LONGER = 15, 512, 10
_FIT = "fps=15,scale=320:240:force_original_aspect_ratio=decrease,pad=320:240:-1:-1:gray"
_SIGNAL_FILES = {
    "eda": "heat_eda/*/run-01.csv.gz",
    "ecg": "mitdb/*.hea",
    "emg": "biosppy/emg_1.csv.gz",
}


@dataclass(frozen=True, slots=True)
class Workload:
    seconds: int
    simulated: bool
    talking: Path
    still: Path
    no_face: Path
    signals: Path
    long_talking: Path
    long_signals: Path


def make_inputs(data: Path | None, work: Path, seconds: int) -> Workload:
    if not shutil.which("ffmpeg"):
        raise InputError(f"{work}: making the inputs needs ffmpeg, which is not installed")
    names = "talking.mp4", "still.mp4", "no_face.mp4", "signals.csv", "long.mp4", "long.csv"
    inputs = Workload(seconds, data is None, *(work / name for name in names))
    noise, frames = SensorNoise(), range(seconds * FRAMES_PER_S)
    if data is None:
        still = scene((portrait("calm")[0], placement()))
        mouths = [
            scene((portrait("chew", step / 3)[0], placement(160 + step))) for step in range(4)
        ]
        write_video(inputs.talking, (noise.add(mouths[i % 4]) for i in frames), FRAMES_PER_S)
        write_video(inputs.no_face, (noise.add(scene()) for _ in frames), FRAMES_PER_S)
        made = {block.signal: block.values for block in SimulatedSignals(0).blocks(0, seconds, 0)}
        columns = [made[signal] for signal in SIGNALS]
    else:
        still = fit_to_frame(_first(data, "london/*/neutral_front.jpg"))[0]
        _loop(_first(data, "pain_free_video/clmtrackr/cap12.mp4"), inputs.talking, seconds)
        _loop(_first(data, "pain_free_video/intel/bottles.mp4"), inputs.no_face, seconds)
        columns = [_at_512_hz(_first(data, _SIGNAL_FILES[signal])) for signal in SIGNALS]
    write_video(inputs.still, (noise.add(still) for _ in frames), FRAMES_PER_S)
    _ffmpeg(
        "-stream_loop", str(LONGER - 1), "-i", inputs.talking, "-c", "copy", inputs.long_talking
    )
    for path, length_s in (inputs.signals, seconds), (inputs.long_signals, LONGER * seconds):
        count = length_s * RATE_HZ
        looped = [np.resize(column[: seconds * RATE_HZ], count) for column in columns]
        table = np.column_stack([np.arange(count) / RATE_HZ, *looped])
        np.savetxt(path, table, "%.6f", ",", header="time,eda,ecg,emg", comments="")
    return inputs


def talking_clips(data: Path, work: Path, seconds: int) -> Iterator[tuple[str, Path]]:
    """Yield every clip that is labelled as talking, by name, looped to the same length."""
    labels = _first(data, "pain_free_video/labels.csv")
    with labels.open(newline="") as table:
        names = {
            row["recording"] for row in csv.DictReader(table) if row["expression"] == "talking"
        }
    for name in sorted(names):
        _loop(labels.parent / name, work / "clip.mp4", seconds)
        yield name, work / "clip.mp4"


def faces_side_by_side(data: Path, work: Path, seconds: int, count: int) -> Path:
    """Return a video of one to three different people talking, each at the same size."""
    sources = sorted(data.glob("pain_free_video/grid/*.mpg"))[:count]
    given = [word for source in sources for word in ("-stream_loop", "-1", "-i", source)]
    cut = "".join(f"[{n}]fps=15,scale=-2:200,crop=106:200[f{n}];" for n in range(count))
    join = "".join(f"[f{n}]" for n in range(count)) + (f"hstack={count}," if count > 1 else "")
    graph, target = f"{cut}{join}pad=320:240:-1:-1:gray", work / f"{count} faces.mp4"
    _ffmpeg(*given, "-filter_complex", graph, "-an", "-t", str(seconds), target)
    return target


def _first(data: Path, pattern: str) -> Path:
    found = min(data.glob(pattern), default=None)
    if found is None:
        raise InputError(f"{data}: holds no {pattern}")
    return found.resolve()


def _ffmpeg(*arguments: str | Path) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *arguments], check=True)


def _loop(source: Path, target: Path, seconds: int) -> None:
    options = "-an", "-t", str(seconds), "-vf", _FIT, "-pix_fmt", "yuv420p"
    _ffmpeg("-stream_loop", "-1", "-i", source, *options, target)


def _at_512_hz(path: Path) -> Floats:
    blocks = list(read_signal_blocks(path))
    values = np.concatenate([block.values for block in blocks if block.signal == blocks[0].signal])
    return soxr.resample(values - values[0], blocks[0].rate_hz, RATE_HZ) + values[0]
