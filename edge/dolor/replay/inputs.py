"""What `replay` and `analyse` both hand to a monitor: a recording, and a baseline for it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from dolor.core.baseline import Baselines, baselines_of
from dolor.core.bundle.codec import Bundle
from dolor.core.errors import InputError
from dolor.core.monitor import Monitor
from dolor.core.records import SIGNALS, WINDOW_S, Assessment, Frame, Sample, Sensor, Tick, Window
from dolor.core.settings import MonitorSettings
from dolor.replay.readers import ReadOptions, Recording, kinds, open_recording, read_windows, stored
from dolor.replay.readers.track import log

FIRST_WINDOW_S = float(math.ceil(WINDOW_S))
_NEARLY_WHOLE_S = WINDOW_S - 0.25  # such a clip fills the first window without being repeated


class Repeat(Frame):
    """A short clip's frame, shown again."""


def open_inputs(video: Path | None, signals: Sequence[Path], options: ReadOptions) -> Recording:
    """As `open_recording`, and `video` may also be a folder of stored features."""
    if video and not signals and stored.is_stored(video) and not stored.describe(video).video:
        windows: Any = partial(read_windows, video)  # a monitor takes them as it takes samples
        return Recording(windows, stored.read_duration_s(video))
    return open_recording(video, signals, options)


def at_least_a_window(recording: Recording) -> Iterator[Sample | Window]:
    """Go on to the first whole window, showing a short clip's pictures again as needed."""
    length_s = 0.0
    for sample in recording:
        yield sample
        if isinstance(sample, Tick | Window):
            length_s = sample.time_s
    if not 0 < length_s < FIRST_WINDOW_S:
        return
    turns = math.ceil(FIRST_WINDOW_S / length_s) if length_s < _NEARLY_WHOLE_S else 1
    for turn in range(1, turns):
        for sample in recording:
            if isinstance(sample, Frame) and sample.time_s + turn * length_s <= FIRST_WINDOW_S:
                yield Repeat(sample.time_s + turn * length_s, sample.luma)
    yield Tick(FIRST_WINDOW_S)


def read_baselines(
    paths: Sequence[Path], bundle: Bundle, settings: MonitorSettings, options: ReadOptions
) -> Baselines | None:
    """Measure the person at rest, in at most one video or still and any signal files."""
    if not paths:
        return None
    pictures = [path for path in paths if kinds.holds_pictures(path) or stored.is_stored(path)]
    if len(pictures) > 1:
        raise InputError(f"{pictures[1]}: the face's baseline already comes from {pictures[0]}")
    signals = [path for path in paths if path not in pictures]
    options = replace(
        options, signals_start_s=0.0, max_frames_per_s=settings.vision.max_frames_per_s
    )
    recording = open_inputs(pictures[0] if pictures else None, signals, options)
    monitor = Monitor(bundle, settings, learns=False)
    statuses: dict[Sensor, Counter[str]] = {}

    def windows() -> Iterator[Window]:
        for sample in at_least_a_window(recording):
            for output in monitor.push(sample):
                if isinstance(output, Assessment) and output.window and output.time_s > WINDOW_S:
                    for sensor, status in output.sensors.items():
                        statuses.setdefault(sensor, Counter())[status] += 1
                    yield output.window

    baselines = baselines_of(windows())
    for sensor, counts in statuses.items():
        baselines[sensor].fixed = baselines[sensor].ready
        if not baselines[sensor].ready:
            path = (signals if sensor in SIGNALS and signals else pictures)[0]
            cause = f"{path}: gives no baseline for {sensor}: {counts.most_common(1)[0][0]}"
            if sensor == "face" or not any(each.ready for each in baselines.values()):
                raise InputError(cause)
            log.warning("%s", cause)
    return baselines
