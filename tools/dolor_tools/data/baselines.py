"""Each window with the baseline that a bed would hold when it came."""

import copy
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dolor.core.baseline import Baselines, baselines_of
from dolor.core.bundle.codec import Bundle, bare_bundle
from dolor.core.commands import Care, EndCare
from dolor.core.monitor import Monitor
from dolor.core.patient import Patient
from dolor.core.records import HOP_S, Floats, Sensor, Window
from dolor_tools.data.corpus import Labelled, spans_s
from dolor_tools.data.importers import Stretch
from dolor_tools.data.tracks import CLIP_LIMIT_S

CLIP_FOLDS = 5
EPISODE_S = 15.0  # labelled pain this long would hold the baseline of a bed that can alert

# The baselines change as the iterator moves on, so read them before asking for the next window.
Steps = Iterator[tuple[Window, Baselines]]


def views_of(window: Window, baselines: Baselines) -> dict[Sensor, Floats]:
    return {
        sensor: baselines[sensor].views(reading.values)
        for sensor, reading in window.readings.items()
        if reading.values is not None and baselines[sensor].ready
    }


def walk(recordings: Sequence[Labelled], model: Bundle | None) -> Iterator[tuple[Labelled, Steps]]:
    """Step through one person's recordings.

    The signs and episodes that `model` sees hold the baseline. Before there is a model, the long
    pain labels stand in for it.
    """
    borrowed = BorrowedBaselines(recordings)
    for recording in recordings:
        held_s = [] if model else episode_spans_s(recording)
        yield recording, _steps(recording, borrowed.monitor(recording, model), held_s)


def episode_spans_s(recording: Labelled) -> list[tuple[float, float]]:
    pain_s = spans_s(recording.rows, "pain", recording.track.times_s)
    return [(start, end) for start, end in pain_s if end - start >= EPISODE_S]


def _steps(recording: Labelled, monitor: Monitor, held_s: list[tuple[float, float]]) -> Steps:
    was_held = False
    for window in recording.track.windows():
        if recording.track.is_clip:  # it teaches nothing, but the monitor clamps the baseline
            monitor.push(window)
        yield window, monitor.baselines
        held = any(start_s < window.time_s <= end_s for start_s, end_s in held_s)
        if held != was_held:  # a monitor learns nothing during care
            monitor.obey(Care(by="labels", seconds=math.inf) if held else EndCare(by="labels"))
            was_held = held
        if not recording.track.is_clip:
            monitor.push(window)


class BorrowedBaselines:
    """Gives a recording a baseline from the person's other recordings.

    Rows labelled `baseline` are used if there are any, and else the no-pain rows. Leaving out only
    the clip being scored would give each no-pain clip a baseline that no pain clip has, which a
    classifier could recognise. So clips of both kinds are dealt into folds, and borrow from the
    other folds.
    """

    def __init__(self, recordings: Sequence[Labelled]) -> None:
        self._recordings = recordings
        rows = [row for recording in recordings for row in recording.rows]
        calm = [row for row in rows if row.label == "none"]
        resting = [row for row in rows if row.label == "baseline"]
        self._rows: dict[str, list[Stretch]] = {}
        for row in resting or [row for row in calm if row.expression == "neutral"] or calm:
            self._rows.setdefault(row.recording, []).append(row)
        names = sorted(recording.name for recording in recordings)
        random.Random(0).shuffle(names)
        names.sort(key=lambda name: name not in self._rows)
        folds = min(CLIP_FOLDS, len(self._rows)) if len(self._rows) > 1 and not resting else 0
        self._fold = {name: place % folds if folds else place for place, name in enumerate(names)}
        self._made: dict[frozenset[str], Baselines] = {}
        opens_in_pain = any(
            start_s < recording.track.times_s[0] - HOP_S + CLIP_LIMIT_S
            for recording in recordings
            if not recording.track.is_clip
            for start_s, _ in episode_spans_s(recording)
        )
        self._primed = set(names) if resting or opens_in_pain else set()
        self._primed -= {row.recording for row in resting}

    def monitor(self, recording: Labelled, bundle: Bundle | None) -> Monitor:
        """Return a monitor for this recording. A clip has no past, so its baseline is borrowed.

        A long recording starts from a borrowed one if the person's baseline is a file of its own,
        or if one of their recordings opens in pain. All of theirs then do, so that it does not
        betray the label.
        """
        is_clip, patient = recording.track.is_clip, None
        if is_clip or recording.name in self._primed:
            baselines = self.baselines_for(recording)
            patient = Patient(baselines=baselines if is_clip else copy.deepcopy(baselines))
        bundle = replace(bundle or bare_bundle(), face_model=recording.calm_limits)
        return Monitor(bundle, patient=patient, learns=not is_clip)

    def baselines_for(self, recording: Labelled) -> Baselines:
        fold = self._fold[recording.name]
        names = frozenset(name for name in self._rows if self._fold[name] != fold)
        if names not in self._made:
            self._made[names] = baselines_of(self._calm_windows(names))
        return self._made[names]

    def _calm_windows(self, names: frozenset[str]) -> Iterator[Window]:
        for recording in (recording for recording in self._recordings if recording.name in names):
            track, rows = recording.track, self._rows[recording.name]
            calm = {index for row in rows for index in track.labelled(row.start_s, row.end_s)}
            yield from (window for index, window in enumerate(track.windows()) if index in calm)
