"""What each sensor and each input adds to a bundle's scores."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dolor.core.bundle.codec import Bundle
from dolor.core.heads.fusion import choose_heads, fuse
from dolor.core.records import SENSORS, Floats, Sensor
from dolor_tools.data.examples import input_columns
from dolor_tools.measure.metrics import auc_gain, auc_over_people

MOST_IMPORTANT = 20
_BY_SENSOR = [(sensor, float) for sensor in SENSORS]
WEIGHED = np.dtype(
    [("pain", bool), ("score", float), ("alone", _BY_SENSOR), ("without", _BY_SENSOR)]
)


@dataclass(slots=True)
class Influence:
    """Of one person's labelled windows."""

    windows: list[tuple] = field(default_factory=list)  # each a `WEIGHED`
    # How far each input pushed the score, summed without pain and with it.
    pushes: dict[str, Floats] = field(default_factory=dict)


def measure_influence(
    bundle: Bundle, windows: Iterable[tuple[bool, dict[Sensor, Floats]]]
) -> Influence:
    """Score each window's views with every sensor, with each alone and with each lost."""
    columns = {h.spec.name: input_columns(h.spec.sensors, h.spec.inputs) for h in bundle.heads}
    sums = {name: np.zeros((len(own), 2)) for name, own in columns.items()}
    influence = Influence()
    for pain, views in windows:
        if not (chosen := choose_heads(bundle.heads, views)):
            continue
        inputs = {
            spec.name: np.concatenate([views[s] for s in spec.sensors])[columns[spec.name]]
            for spec in (head.spec for head in bundle.heads)
            if views.keys() >= set(spec.sensors)
        }
        odds: dict[str, float] = {}
        alone = tuple(_score(bundle, views.keys() & {s}, inputs, odds) for s in SENSORS)
        without = tuple(_score(bundle, views.keys() - {s}, inputs, odds) for s in SENSORS)
        influence.windows.append((pain, _score(bundle, views, inputs, odds), alone, without))
        for head in [head for head in chosen if head.spec.can_alert] or chosen:
            pushes = head.classifier.contributions(inputs[head.spec.name])
            sums[head.spec.name][:, int(pain)] += head.spec.calibration[0] * pushes
    for head in bundle.heads:
        for name, own in zip(head.spec.inputs, sums[head.spec.name], strict=True):
            influence.pushes[name] = influence.pushes.get(name, 0) + own
    return influence


def _score(
    bundle: Bundle, sensors: Iterable[Sensor], inputs: dict[str, Floats], odds: dict[str, float]
) -> float:
    """`odds` keeps each head's verdict for the next call."""
    heads = choose_heads(bundle.heads, sensors)
    for head in heads:
        if head.spec.name not in odds:
            odds[head.spec.name] = head.judge(inputs[head.spec.name])[0]
    verdicts = [(head.spec, odds[head.spec.name]) for head in heads]
    return fuse(verdicts, bundle.manifest.joint_thresholds)[0] if heads else np.nan


def input_shares(people: Sequence[Influence]) -> dict[str, float]:
    """Return each input's share of the gap between the scores in pain and those without.

    On people whom the model has not seen, an input that only fitted noise moves both alike.
    """
    counts = np.bincount([row[0] for each in people for row in each.windows], minlength=2)
    gaps: Counter[str] = Counter()
    for each in people if counts.all() else ():
        gaps.update({name: float(np.diff(own / counts)[0]) for name, own in each.pushes.items()})
    gaps = +gaps
    return {name: gap / gaps.total() for name, gap in gaps.most_common()}


def importance_figures(people: Mapping[str, Influence]) -> dict[str, Any]:
    shares = input_shares(list(people.values()))
    names = np.array([name for name, each in people.items() for _ in each.windows], str)
    windows = np.array([row for each in people.values() for row in each.windows], WEIGHED)
    rows = []
    for sensor in SENSORS if shares else ():
        alone, without = windows["alone"][sensor], windows["without"][sensor]
        own, both = np.isfinite(alone), np.isfinite(without)
        share = sum(part for name, part in shares.items() if name.startswith(f"{sensor}."))
        if own.any() or share:
            pain, scores = windows["pain"], windows["score"]
            rows.append(
                {
                    "sensor": sensor,
                    "share": share,
                    "auc_alone": auc_over_people(names[own], pain[own], alone[own]),
                    "auc_lost_without": auc_gain(
                        names[both], pain[both], scores[both], without[both]
                    ),
                }
            )
    return {
        "importance": dict(list(shares.items())[:MOST_IMPORTANT]),
        "by_sensor": sorted(rows, key=lambda row: -row["share"]),
    }
