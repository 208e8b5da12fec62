"""What `replay` and `analyse` both hand to a monitor: a recording, and a baseline for it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from dolor.core.baseline import Baselines, baselines_of
from dolor.core.bundle.codec import Bundle, load_bundle
from dolor.core.errors import InputError
from dolor.core.monitor import Monitor
from dolor.core.patient import Patient
from dolor.core.records import SIGNALS, WINDOW_S, Assessment, Frame, Sample, Sensor, Tick, Window
from dolor.core.settings import MonitorSettings
from dolor.replay.readers import ReadOptions, Recording, kinds, open_recording, stored
from dolor.replay.readers.track import log
from dolor.replay.rerun import bundle_for, monitor_for

FIRST_WINDOW_S = float(math.ceil(WINDOW_S))
_NEARLY_WHOLE_S = WINDOW_S - 0.25  # such a clip fills the first window without being repeated
_SEVERAL_FACES = "several faces; crop it to the one person"


class Repeat(Frame):
    """A short clip's frame, shown again."""


class ReplayInputs:
    """A recording, and the model, settings and baselines that it is to be scored with.

    `video` may be a folder that a bed recorded. If that holds features only, it brings the bed's
    state, commands and, unless others are given, its settings and a model that fits.
    """

    def __init__(
        self,
        video: Path | None,
        signals: Sequence[Path],
        options: ReadOptions,
        bundle: Bundle | None = None,
        settings: MonitorSettings | None = None,
        baselines: Baselines | None = None,
    ) -> None:
        kept = stored.describe(video) if video and stored.is_stored(video) else None
        self.simulated = bool(kept and kept.simulated)
        self.is_still = video is not None and video.suffix.lower() in kinds.IMAGE_SUFFIXES
        self.path = video or signals[0]  # names the recording in messages
        self.baselines = baselines
        self.features = video if kept and not (kept.video or signals) else None
        self.settings = settings or (kept.settings if kept else MonitorSettings())
        if self.features:
            self.bundle = bundle_for(
                self.features, bundle or (load_bundle() if baselines else None)
            )
            self.recording = Recording(lambda: iter(()), stored.read_duration_s(self.features))
        else:
            self.bundle = bundle or load_bundle()
            options = replace(options, max_frames_per_s=self.settings.vision.max_frames_per_s)
            self.recording = open_recording(video, signals, options)
        if baselines:
            self._warn_of_missing_baseline(baselines)

    def _warn_of_missing_baseline(self, baselines: Baselines) -> None:
        """The face counts most, so its baseline is missed even where another sensor has one."""
        sensors = self.recording.sensors
        needed = ["face"] if "face" in sensors else sensors
        if not any(sensor in baselines and baselines[sensor].ready for sensor in needed):
            lack = f"the baseline has no {' or '.join(needed)}"
            log.warning("%s: %s, so that is learned from this recording's start", self.path, lack)

    def monitor(self, stay: str = "") -> Monitor:
        if self.features and not self.baselines:
            return monitor_for(self.features, self.bundle, self.settings)
        return Monitor(self.bundle, self.settings, Patient(stay, deepcopy(self.baselines)))

    def samples(self, monitor: Monitor, fill: bool = False) -> Iterator[Sample | Window]:
        """Yield what to push. With `fill`, or baselines, a short clip still gets one window."""
        if not self.features:
            yield from (
                _at_least_a_window(self.recording) if fill or self.baselines else self.recording
            )
            return
        for item in stored.read_run(self.features):
            if isinstance(item, Window):
                yield item
            else:
                with suppress(InputError):  # under another model it may not apply
                    monitor.obey(item)


def _at_least_a_window(recording: Recording) -> Iterator[Sample]:
    """Go on to the first whole window, showing a short clip's pictures again as needed."""
    length_s = 0.0
    for sample in recording:
        yield sample
        if isinstance(sample, Tick):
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
    paths: Sequence[Path],
    options: ReadOptions,
    bundle: Bundle | None,
    settings: MonitorSettings | None,
) -> Baselines | None:
    """Measure the person at rest, in at most one video or still and any signal files."""
    if not paths:
        return None
    pictures = [path for path in paths if kinds.holds_pictures(path) or stored.is_stored(path)]
    if len(pictures) > 1:
        raise InputError(f"{pictures[1]}: the face's baseline already comes from {pictures[0]}")
    signals = [path for path in paths if path not in pictures]
    video, options = next(iter(pictures), None), replace(options, signals_start_s=0.0)
    inputs = ReplayInputs(video, signals, options, bundle or load_bundle(), settings)
    monitor = inputs.monitor()
    statuses: dict[Sensor, Counter[str]] = {}

    def windows() -> Iterator[Window]:
        for sample in inputs.samples(monitor, fill=True):
            for output in monitor.push(sample):
                if isinstance(output, Assessment) and output.window and output.time_s > WINDOW_S:
                    if output.face_unsettled:  # it might be another person's
                        statuses.setdefault("face", Counter())[_SEVERAL_FACES] += 1
                        continue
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
