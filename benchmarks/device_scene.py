"""What the fake camera and chips play in the device's benchmarks."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np

from dolor.core.records import Frame, Image, Sample, SignalBlock
from dolor.demo.simulation.patient import SimulatedPatient
from dolor.replay.readers import open_recording, read_signal_blocks

SIMULATED_S = 120
EMG_PEAK_MV = 2.0
_FILE = click.Path(exists=True, path_type=Path)


def scene_options(command: Callable[..., Any]) -> Callable[..., Any]:
    video = click.option("--video", type=_FILE, help="In place of the simulated face.")
    signals = click.option(
        "--signals", type=_FILE, multiple=True, help="Each in place of the simulated signal."
    )
    return video(signals(command))


def scene(video: Path | None, signals: tuple[Path, ...]) -> Iterator[Sample]:
    recorded = {}
    for path in signals:
        blocks = list(read_signal_blocks(path))
        recorded.update({b.signal: [c for c in blocks if c.signal == b.signal] for b in blocks})
    for signal, blocks in recorded.items():
        yield from _in_millivolts(blocks) if signal == "emg" else blocks
    for sample in open_recording(video, []) if video else ():
        if isinstance(sample, Frame):
            yield Frame(sample.time_s, as_qvga(sample.luma))
    for sample in SimulatedPatient().samples(SIMULATED_S):
        if sample.signal not in recorded if isinstance(sample, SignalBlock) else not video:
            yield sample


def _in_millivolts(blocks: list[SignalBlock]) -> list[SignalBlock]:
    """Public EMG comes in a converter's counts, which would rail the fake front end."""
    values = np.concatenate([block.values for block in blocks])
    centred = values - values.mean()
    return [replace(blocks[0], values=centred * (EMG_PEAK_MV / abs(centred).max()))]


def as_qvga(luma: Image) -> Image:
    scale = min(240 / luma.shape[0], 320 / luma.shape[1])
    small = cv2.resize(luma, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.pad(small, ((0, 240 - small.shape[0]), (0, 320 - small.shape[1])), mode="edge")
