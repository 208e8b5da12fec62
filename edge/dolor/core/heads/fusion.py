"""Choosing heads for the sensors that work, and joining their scores."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, TypeVar

from dolor.core.heads.head import HeadSpec, log_odds, probability_of
from dolor.core.records import Sensor
from dolor.core.safety import MAX_CORROBORATION_LOG_ODDS


class _Specified(Protocol):
    """A head, or the recipe for one."""

    @property
    def spec(self) -> HeadSpec: ...


HeadT = TypeVar("HeadT", bound=_Specified)


def choose_heads(heads: Iterable[HeadT], sensors: Iterable[Sensor]) -> list[HeadT]:
    """Return heads whose sensors all work, those with most sensors first, using each sensor once.

    Heads that can alert go first, so that one that cannot alert never displaces them.
    """
    free, chosen = set(sensors), []
    for head in sorted(heads, key=lambda head: (not head.spec.can_alert, -len(head.spec.sensors))):
        if head.spec.role == "score" and free.issuperset(head.spec.sensors):
            free.difference_update(head.spec.sensors)
            chosen.append(head)
    return chosen


def fuse(
    verdicts: Sequence[tuple[HeadSpec, float]], joint_thresholds: Mapping[str, float]
) -> tuple[float, float]:
    """Return the score and its threshold, given each head's calibrated log-odds."""
    leading = [verdict for verdict in verdicts if verdict[0].can_alert] or list(verdicts)
    odds = sum(odds for _, odds in leading)
    for spec, others_odds in verdicts:
        if (spec, others_odds) not in leading:
            margin = others_odds - log_odds(spec.threshold)
            odds += min(max(margin, 0), MAX_CORROBORATION_LOG_ODDS)
    key = ",".join(sorted(spec.name for spec, _ in leading))
    threshold = joint_thresholds.get(key, max(spec.threshold for spec, _ in leading))
    return probability_of(odds), threshold
