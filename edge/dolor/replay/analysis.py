"""`dolor.analyse`: a recording as tables, with a row for each frame, second and alert event."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dolor.config import load_config
from dolor.core.alerts import Alarm
from dolor.core.bundle.layers import load_as_run
from dolor.core.errors import InputError
from dolor.core.features import FEATURE_NAMES, named_features
from dolor.core.monitor import Monitor, Output
from dolor.core.pacing import FrameLimit
from dolor.core.records import SENSORS, SIGNALS, Assessment, Frame, Signal
from dolor.core.vision.records import FaceView
from dolor.core.vision.units import ACTION_UNIT_NAMES, action_units
from dolor.replay.inputs import Repeat, ReplayInputs, read_baselines
from dolor.replay.readers import ReadOptions
from dolor.replay.readers.options import SECONDS_PER_UNIT
from dolor.replay.readers.track import MAX_GAP_S, log

File = str | os.PathLike[str]
Row = dict[str, Any]

POINT_COLUMNS = tuple(f"{axis}_{point}" for axis in "xy" for point in range(66))
FACE_COLUMNS = (*POINT_COLUMNS, "pitch", "yaw", "roll", *ACTION_UNIT_NAMES, "pspi")
FRAME_COLUMNS = ("time", "found", *FACE_COLUMNS, "measured", "reason")
VERDICT_COLUMNS = ("time", "state", "score", "reason")  # a window's features follow
ALERT_COLUMNS = ("time", "id", "kind", "event", "priority", "reason")
_NO_FACE = (math.nan,) * len(FACE_COLUMNS)


@dataclass(frozen=True, slots=True)
class Analysis:
    """Three lists of rows. `pandas.DataFrame` takes each as it is."""

    frames: list[Row] = field(default_factory=list, repr=False)
    windows: list[Row] = field(default_factory=list, repr=False)
    alerts: list[Row] = field(default_factory=list)


class FrameResult(NamedTuple):
    time_s: float
    found: bool
    face: tuple[float, ...]  # as `FACE_COLUMNS`
    measured: bool  # False for a frame that the bed would skip, which repeats the one before
    reason: str | None

    @property
    def units(self) -> tuple[float, ...]:
        """The action units, and then PSPI."""
        return self.face[-len(ACTION_UNIT_NAMES) - 1 :]

    def cells(self) -> tuple[Any, ...]:
        return round(self.time_s, 6), self.found, *self.face, self.measured, self.reason


def analyse(
    video: File | None = None,
    signals: File | Sequence[File] | None = None,
    baseline: File | Sequence[File] | None = None,
    bundle: File | None = None,
    *,
    config: File | None = None,
    fps: float | None = None,
    rate: float | None = None,
    time_unit: str | None = None,
    columns: Mapping[Signal, str] | None = None,
    units: Mapping[Signal, str] | None = None,
    signals_start: float = 0.0,
) -> Analysis:
    """Run a recording through the bedside pipeline, as `dolor replay` does.

    Parameters
    ----------
    video : a video, a still, a folder of pictures, or a folder that a bed recorded.
    signals : files of skin conductance, ECG or EMG.
    baseline : the same person at rest: a video or still, signal files, or both. Without it the
        baseline is learned from the recording's start, which then has no score.
    bundle : a model, in place of the default.
    config : a TOML file of settings.
    fps, rate, time_unit, columns, units, signals_start : as `replay`'s options of those names,
        for files that do not say. For example `columns={"ecg": "V1"}`.

    Returns
    -------
    Analysis
        `frames` has time (s), found, x_0 ... y_65 (pixels), pitch, yaw, roll (degrees), AU01 ...
        (0 to 5), pspi, measured and reason. `windows` has time, state, score, reason and every
        feature. `alerts` has time, id, kind, event, priority and reason.

    Raises
    ------
    dolor.InputError
        For bad input. The message names the file and the cause.

    Examples
    --------
    >>> result = dolor.analyse(video="face.mp4", baseline="rest.mp4")
    >>> pandas.DataFrame(result.windows).plot(x="time", y="score")
    """
    if not (video or signals):
        raise InputError("give a video, signals or both")
    given = rate, time_unit, dict(columns or {}), dict(units or {}), signals_start, fps
    options = ReadOptions(*given, every_frame=True)
    if not {*options.columns, *options.units} <= set(SIGNALS):
        raise InputError(f"the keys of columns and units are {', '.join(SIGNALS)}")
    if time_unit not in (None, *SECONDS_PER_UNIT):
        raise InputError(f"time_unit is one of {', '.join(SECONDS_PER_UNIT)}")
    if not (fps is None or 1 <= fps <= 1000) or not abs(signals_start) <= MAX_GAP_S:
        raise InputError("fps runs from 1 to 1,000, and signals_start to a day either way")
    settings = load_config(_path(config)) if config else None
    model = load_as_run(_path(bundle)) if bundle else None
    baselines = read_baselines(_paths(baseline), options, model, settings)
    pictures = _path(video) if video else None
    run = Replay(ReplayInputs(pictures, _paths(signals), options, model, settings, baselines))
    analysis = Analysis()
    for result in run:
        if isinstance(result, FrameResult):
            analysis.frames.append(dict(zip(FRAME_COLUMNS, result.cells(), strict=True)))
        elif isinstance(result, Assessment):
            analysis.windows.append(run.window_row(result))
        else:
            analysis.alerts.append(run.alert_row(result))
    return analysis


class Replay:
    """One recording's results as a stream, for those too long to hold."""

    def __init__(self, inputs: ReplayInputs) -> None:
        self._inputs = inputs
        sensors = (sensor for sensor in SENSORS if sensor in inputs.recording.sensors)
        names = (name for sensor in sensors for name in FEATURE_NAMES[sensor])
        self.window_columns = (*VERDICT_COLUMNS, *names)
        self._empty_row = dict.fromkeys(self.window_columns)
        self._time_s = 0.0

    def __iter__(self) -> Iterator[FrameResult | Output]:
        inputs, monitor = self._inputs, self._inputs.monitor()
        limit = FrameLimit(inputs.settings.vision.max_frames_per_s)  # as the monitor's own
        frames, is_scored = _Frames(), False
        for sample in inputs.samples(monitor):
            if outputs := monitor.push(sample):
                if not inputs.is_still:
                    yield from frames.results()
                for output in outputs:
                    if isinstance(output, Assessment):
                        self._time_s = output.time_s
                        is_scored |= output.score is not None
                    yield output
            if isinstance(sample, Frame) and not isinstance(sample, Repeat):
                frames.add(sample.time_s, monitor if limit.admits(sample.time_s) else None)
        if inputs.is_still:  # by its last showing, every rotation has been searched
            yield [*frames.results()][-1]._replace(time_s=0.0, measured=True)
        yield from frames.results()
        is_short = not is_scored and monitor.latest and monitor.latest.state == "calibrating"
        if is_short and not (inputs.baselines or inputs.is_still):  # stills are run for their units
            advice = "give a baseline for a short recording"
            log.warning("%s: ended while calibrating, with no score; %s", inputs.path, advice)

    def window_row(self, assessment: Assessment) -> Row:
        row = self._empty_row | (named_features(assessment.window) if assessment.window else {})
        reason = str(assessment.reason) if assessment.reason else None
        row.update(time=assessment.time_s, state=assessment.state)
        row.update(score=assessment.score, reason=reason)
        return row

    def alert_row(self, alarm: Alarm) -> Row:
        cells = self._time_s, alarm.id, alarm.kind, alarm.event, alarm.priority, str(alarm.reason)
        return dict(zip(ALERT_COLUMNS, cells, strict=True))


class _Frames:
    """Holds a second's frames, because their poses cost less together."""

    def __init__(self) -> None:
        self._waiting: list[tuple[float, bool, FaceView | None, str | None]] = []
        self._latest: tuple[bool, tuple[float, ...], str | None] = False, _NO_FACE, None

    def add(self, time_s: float, monitor: Monitor | None) -> None:
        """Without a monitor, it is a frame that was skipped."""
        view, fault = (monitor.face, monitor.face_fault) if monitor else (None, None)
        self._waiting.append((time_s, bool(monitor), view, str(fault) if fault else None))

    def results(self) -> Iterator[FrameResult]:
        waiting, self._waiting = self._waiting, []
        faces = _faces([*dict.fromkeys(view for _, _, view, _ in waiting if view)])
        for time_s, measured, view, reason in waiting:
            if measured:
                self._latest = bool(view), faces[view] if view else _NO_FACE, reason
            found, face, reason = self._latest
            yield FrameResult(time_s, found, face, measured, reason)


def _faces(views: list[FaceView]) -> dict[FaceView, tuple[float, ...]]:
    if not views:
        return {}
    points = np.stack([view.points for view in views])
    # Pixels count from the picture's corner, as in `dolor-tools landmarks`.
    flat = (points + 0.5).transpose(0, 2, 1).reshape(len(views), -1)
    places = np.hstack([flat, views[-1].angles_deg(points)]).tolist()
    return {
        view: (*place, *action_units(view.units).values())
        for place, view in zip(places, views, strict=True)
    }


def _path(file: File) -> Path:
    return Path(os.path.expanduser(file))  # noqa: PTH111 - Path's own raises for an unknown user


def _paths(files: File | Sequence[File] | None) -> list[Path]:
    return list(map(_path, [files] if isinstance(files, str | os.PathLike) else files or ()))
