"""Small generated data sets for the training tools."""

import csv
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from click.testing import CliRunner, Result

from dolor.core.features import FEATURE_NAMES
from dolor.core.records import Reading, Sensor, Window
from dolor.demo.simulation.signals import SimulatedSignals
from dolor.device.recording import RecordingWriter
from dolor_tools.cli import main

HEADER = ("subject", "recording", "start", "end", "label", "level", "expression")
REST_S, HOLD_S = 50, 20


def tools(*arguments: object) -> Result:
    return CliRunner().invoke(
        main, [str(argument) for argument in arguments], catch_exceptions=False
    )


def tools_json(*arguments: object) -> dict:
    result = tools(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def write_labels(folder: Path, rows: Iterable[Sequence]) -> Path:
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([HEADER, *rows])
    return folder


def write_features(
    folder: Path,
    shifts: Sequence[float],
    sensors: Sequence[Sensor],
    seed: int,
    unrelated: Sequence[Sensor] = (),
) -> None:
    """Store a window a second: a person's own offsets, noise, and a shift of every feature."""
    generator = np.random.default_rng(seed)
    offsets = {sensor: generator.normal(10, 3, len(FEATURE_NAMES[sensor])) for sensor in sensors}
    writer = RecordingWriter(folder, video=False)
    for second, shift in enumerate(shifts, 1):
        readings = {
            s: Reading(generator.normal(own + shift * (s not in unrelated), 1))
            for s, own in offsets.items()
        }
        writer.add_window(Window(float(second), readings))
    writer.close()


def episodes_set(
    folder: Path,
    people: int = 3,
    sensors: Sequence[Sensor] = ("ecg",),
    effect: float = 4.0,
    episodes: int = 3,
    unrelated: Sequence[Sensor] = (),
) -> Path:
    """Rest and pain in turn, with pain moving the features by `effect` standard deviations."""
    rows = []
    for person in range(people):
        name, shifts = f"p{person}", [0.0] * 30
        for _ in range(episodes):
            start = len(shifts)
            shifts += [0.0] * REST_S + [effect] * HOLD_S
            rows.append((name, name, start + 20, start + REST_S, "none", 0, "neutral"))
            rows.append((name, name, start + REST_S, len(shifts), "pain", 1, "pain"))
        write_features(folder / name, shifts + [0.0] * 40, sensors, person, unrelated)
    return write_labels(folder, rows)


def write_signals(path: Path, pain: Sequence[float], seed: int, step_s: float = 1.0) -> None:
    """Write simulated EMG, with a pain level for each step."""
    source = SimulatedSignals(seed, rate_hz=512.0)
    blocks = (source.blocks(i * step_s, (i + 1) * step_s, level)[2] for i, level in enumerate(pain))
    values = np.concatenate([block.values for block in blocks])
    table = np.column_stack([np.arange(len(values)) / 512, values])
    np.savetxt(path, table, "%.6f", ",", header="time,emg", comments="")


def clips_set(folder: Path, people: int = 3, each: int = 5) -> Path:
    """Separate clips of 5.5 s, at no pain and at two levels of it."""
    rows = []
    for person in range(people):
        for number in range(3 * each):
            level, name = number % 3, f"p{person}-{number}.csv"
            write_signals(folder / name, [level / 2], 100 * person + number, step_s=5.5)
            rows.append((f"p{person}", name, "", "", "pain" if level else "none", level, ""))
    return write_labels(folder, rows)
