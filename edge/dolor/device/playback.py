"""Files or the simulated patient in place of sensors, played in real time."""

import heapq
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from dolor.core.errors import InputError
from dolor.core.pacing import FrameLimit
from dolor.core.records import SIGNALS, Frame, Sample, Sensor, SignalBlock, Tick
from dolor.device.hardware.driver import Driver, RateMeter

MIN_LOOP_S = 1.0


class Playback(Driver):
    def __init__(self, source: str, samples: Iterator[Sample], sensors: Iterable[Sensor]) -> None:
        super().__init__(sensors)
        self._source = source
        self._samples = samples
        self._next = next(samples)
        self._rates: dict[Sensor, RateMeter] = {}
        self._limit = FrameLimit(self.frames_per_s)

    @property
    def due_s(self) -> float:
        return _due_s(self._next)

    def close(self) -> None:
        self._samples = iter(())

    def _collect(self, now_s: float) -> None:
        newest: Frame | None = None
        self._limit.frames_per_s = self.frames_per_s
        while self.due_s <= now_s:
            sample, self._next = self._next, next(self._samples)
            if isinstance(sample, SignalBlock):
                self._hand_over(now_s, sample.signal, sample, len(sample.values))
            elif isinstance(sample, Frame) and self._limit.admits(sample.time_s):
                self.dropped_frames += newest is not None
                newest = sample
        if newest is not None:
            self._hand_over(now_s, "face", newest, 1)

    def _hand_over(self, now_s: float, sensor: Sensor, sample: Sample, count: int) -> None:
        self._rates.setdefault(sensor, RateMeter()).add(now_s, count)
        self._report(now_s, sensor, None)
        self._ready.append(sample)

    def _figures(self, sensor: Sensor) -> dict[str, Any]:
        return {"source": self._source, "rate_hz": self._rates.get(sensor, RateMeter()).per_s}


def play_files(video: Path | None, signals: list[Path]) -> Playback:
    """Each file starts again when it ends, however long the others are."""
    from dolor.replay.readers import open_recording

    open_recording(video, signals)  # which refuses files that do not go together
    loops = [_looped(open_recording(None, [path]), path) for path in signals]
    if video:
        loops.append(_looped(open_recording(video), video))
    return Playback("playback", heapq.merge(*loops, key=_due_s), ["face"] if video else [])


def play_simulated(face: bool, signals: bool) -> Playback:
    from dolor.demo.simulation.patient import SimulatedPatient

    samples = SimulatedPatient(signals=signals).samples(None)
    wanted = (_own(sample) for sample in samples if face or not isinstance(sample, Frame))
    sensors: list[Sensor] = ["face"] if face else []
    return Playback("simulated", wanted, [*sensors, *(SIGNALS if signals else ())])


def _due_s(sample: Sample) -> float:
    return sample.start_s if isinstance(sample, SignalBlock) else sample.time_s


def _own(sample: Sample) -> Sample:
    """Copy a frame, because its source reuses the pixels while this driver looks ahead."""
    return Frame(sample.time_s, sample.luma.copy()) if isinstance(sample, Frame) else sample


def _looped(recording: Iterable[Sample], path: Path) -> Iterator[Sample]:
    offset_s = 0.0
    while True:
        length_s = -math.inf
        for sample in recording:
            if isinstance(sample, SignalBlock):
                yield replace(sample, start_s=sample.start_s + offset_s)
            elif isinstance(sample, Tick):
                length_s = sample.time_s
            elif isinstance(sample, Frame):
                yield _own(Frame(sample.time_s + offset_s, sample.luma))
        if length_s < MIN_LOOP_S:
            raise InputError(f"{path}: shorter than {MIN_LOOP_S:g} s, too short to play in a loop")
        offset_s += length_s
