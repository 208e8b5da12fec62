"""Windows in, assessments out."""

import io
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dolor.core.baseline import Baselines, CalmLimits, view_names
from dolor.core.bundle.codec import Bundle
from dolor.core.errors import ModelError
from dolor.core.explain import explain
from dolor.core.faults import Fault
from dolor.core.features import FEATURE_NAMES
from dolor.core.heads.fusion import choose_heads, fuse
from dolor.core.heads.head import Head, probability_of
from dolor.core.profiles import PROFILES, ProfileName
from dolor.core.records import SENSORS, Assessment, Floats, Sensor, Window
from dolor.core.vision.names import OPTIONAL_GROUPS

_VITALS: dict[str, tuple[Sensor, str]] = {
    "heart_rate_bpm": ("ecg", "ecg.heart_rate_bpm"),
    "rmssd_ms": ("ecg", "ecg.rmssd_ms"),
    "skin_conductance_us": ("eda", "eda.mean_us"),
    "skin_peaks_per_s": ("eda", "eda.peaks_per_s"),
    "muscle_active_share": ("emg", "emg.active_share"),
}
_VITAL_COLUMNS = {
    vital: (sensor, FEATURE_NAMES[sensor].index(name)) for vital, (sensor, name) in _VITALS.items()
}


class Scorer:
    """Compares a window with a person's baselines and asks the heads. It remembers nothing."""

    def __init__(self, bundle: Bundle, profile: ProfileName = "adult") -> None:
        self.bundle = bundle
        self._profile = profile
        self._columns = {}
        for head in bundle.heads:
            names = [name for s in head.spec.sensors for name in view_names(FEATURE_NAMES[s])]
            column_of = {name: column for column, name in enumerate(names)}
            self._columns[head.spec.name] = np.array([column_of[n] for n in head.spec.inputs])
        self._arrival_heads = [
            head
            for head in bundle.heads
            if head.spec.role == "arrival" and head.spec.sensors == ("face",)
        ]
        read = {name.partition(":")[0] for head in bundle.heads for name in head.spec.inputs}
        self.unread = [group for group, names in OPTIONAL_GROUPS.items() if read.isdisjoint(names)]
        self.calm_limits = _calm_limits(bundle)

    def assess(self, window: Window, baselines: Baselines) -> Assessment:
        good = {s: r.values for s, r in window.readings.items() if r.values is not None}
        views = {s: baselines[s].views(v) for s, v in good.items() if baselines[s].ready}
        heads = choose_heads(self.bundle.heads, views)
        assessment = Assessment(
            window.time_s,
            "cannot_assess",
            can_alert=any(head.spec.can_alert for head in heads),
            used=tuple(s for s in SENSORS if any(s in head.spec.sensors for head in heads)),
            sensors={sensor: reading.reason or "ok" for sensor, reading in window.readings.items()},
            vitals=dict(_vitals(good, baselines)),
            model=self.bundle.label,
            window=window,
        )
        if heads:
            assessment = self._scored(assessment, heads, views)
        if not assessment.can_alert:
            assessment = self._unable_to_alert(assessment)
        return assessment

    def looks_like_pain(self, face: Floats) -> bool:
        """Ask the heads that need no baseline about a face's features."""
        views: dict[Sensor, Floats] = {"face": np.concatenate([face, np.zeros(2 * len(face))])}
        return any(
            probability_of(self._judge(head, views)[0]) >= head.spec.threshold
            for head in self._arrival_heads
        )

    def _judge(self, head: Head, views: dict[Sensor, Floats]) -> tuple[float, float | None]:
        try:
            odds, intensity = head.judge(self._inputs(head, views))
        except Exception as error:
            raise ModelError(f"{head.spec.name}: {error!r}") from error
        if not math.isfinite(odds):
            raise ModelError(f"{head.spec.name}: its score is not a number")
        return odds, intensity

    def _inputs(self, head: Head, views: dict[Sensor, Floats]) -> Floats:
        return np.concatenate([views[s] for s in head.spec.sensors])[self._columns[head.spec.name]]

    def _scored(
        self, assessment: Assessment, heads: list[Head], views: dict[Sensor, Floats]
    ) -> Assessment:
        judged = [self._judge(head, views) for head in heads]
        verdicts = [(head.spec, odds) for head, (odds, _) in zip(heads, judged, strict=True)]
        score, threshold = fuse(verdicts, self.bundle.manifest.joint_thresholds)
        signs = assessment.can_alert and score >= threshold
        why: tuple[str, ...] = ()
        if signs:
            above = [
                head
                for head, (spec, odds) in zip(heads, verdicts, strict=True)
                if spec.can_alert or probability_of(odds) > spec.threshold
            ]
            moves = (move for head in above for move in self._moves(head, views))
            why = explain(moves, assessment.vitals, PROFILES[self._profile].infant)
        return replace(
            assessment,
            state="pain_signs" if signs else "no_signs",
            score=score,
            threshold=threshold,
            intensity=next((level for _, level in judged if level is not None), None),
            why=why,
        )

    def _moves(self, head: Head, views: dict[Sensor, Floats]) -> Iterator[tuple[str, float, float]]:
        pushes = head.classifier.contributions(self._inputs(head, views))
        # The middle third of a sensor's views is its change from baseline.
        changes = self._inputs(head, {s: np.tile(np.split(v, 3)[1], 3) for s, v in views.items()})
        for index in np.flatnonzero(pushes > 0).tolist():
            feature = head.spec.inputs[index].partition(":")[0]
            yield feature, float(pushes[index]), float(changes[index])

    def _unable_to_alert(self, assessment: Assessment) -> Assessment:
        """Say why: still calibrating, a sensor's fault, or no head for these sensors."""
        sensors = assessment.sensors
        starting = [
            sensor for sensor, status in sensors.items() if status in ("ok", Fault.WARMING_UP)
        ]
        hoped = choose_heads(self.bundle.heads, starting)
        will_alert = any(head.spec.can_alert for head in hoped)
        faults = [status for sensor, status in sensors.items() if sensor not in starting]
        if will_alert or (hoped and not faults and assessment.score is None):
            return replace(assessment, state="calibrating", score=None, can_alert=will_alert)
        reason: str
        if not sensors:
            reason = Fault.STALE
        elif faults:
            reason = faults[0]
        else:
            reason = Fault.CANNOT_ALERT if hoped else Fault.NO_MODEL
        return replace(assessment, state="cannot_assess", reason=reason)


def _calm_limits(bundle: Bundle) -> CalmLimits | None:
    if "calm.npz" not in bundle.face_model:
        return None
    with np.load(io.BytesIO(bundle.face_model["calm.npz"])) as arrays:
        return CalmLimits(*(arrays[name] for name in CalmLimits._fields))


def _vitals(good: dict[Sensor, Floats], baselines: Baselines) -> Iterator[tuple[str, float]]:
    for vital, (sensor, column) in _VITAL_COLUMNS.items():
        if sensor in good and math.isfinite(value := float(good[sensor][column])):
            yield vital, value
            baseline = baselines[sensor]
            if baseline.ready and math.isfinite(usual := baseline.reference()[0][column]):
                yield f"{vital}_change", value - float(usual)
