"""Outcomes to the figures that `evaluate` prints."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dolor_tools.data.examples import binned_levels
from dolor_tools.measure import metrics
from dolor_tools.measure.episodes import alert_figures, at_thresholds
from dolor_tools.measure.importance import importance_figures
from dolor_tools.measure.live import PersonResult

FORMAT_VERSION = 1


def all_labels(outcomes: Sequence[PersonResult]) -> NDArray:
    return np.concatenate([outcome.labels for outcome in outcomes])


def scored_labels(outcomes: Sequence[PersonResult]) -> NDArray:
    labels = all_labels(outcomes)
    return labels[np.isfinite(labels["score"])]


def window_figures_of(labels: NDArray) -> dict[str, metrics.Figure]:
    people, scores = labels["person"].astype(str), labels["score"]
    return metrics.window_figures(
        people, labels["level"] > 0, scores, scores >= labels["threshold"]
    )


def summarise(
    outcomes: Sequence[PersonResult],
    low_responders: Collection[str] = (),
    trained_on: Collection[str] = (),
) -> dict[str, Any]:
    labels = scored_labels(outcomes)
    pain, scores = labels["level"] > 0, labels["score"]
    responders = labels[~np.isin(labels["person"], list(low_responders))]
    lines = [line for outcome in outcomes for line in outcome.score_timelines()]
    return {
        "people": len(outcomes),
        "labelled_windows": sum(len(outcome.labels) for outcome in outcomes),
        "scored_pain_windows": int(pain.sum()),
        "scored_no_pain_windows": int((~pain).sum()),
        **window_figures_of(labels),
        **time_figures(outcomes),
        "at_thresholds": at_thresholds(lines, pain, scores),
        "by_level": _by_level(labels),
        "by_level_without_low_responders": _by_level(responders) if low_responders else [],
        "intensity": _intensity(labels),
        "by_expression": _by_expression(labels),
        "by_person": [person_figures(outcome) for outcome in outcomes],
        **importance_figures(
            {o.person: o.influence for o in outcomes if o.person not in trained_on}
        ),
    }


def time_figures(outcomes: Sequence[PersonResult]) -> dict[str, Any]:
    """Return how much was watched, and the alerts that came of it."""
    names = [outcome.person for outcome in outcomes]
    windows, scored, able = (
        [outcome.states[state] for outcome in outcomes] for state in ("all", "scored", "can alert")
    )
    reasons: Counter[str] = sum((outcome.reasons for outcome in outcomes), Counter())
    return {
        "time_assessed": metrics.share_over_people(names, scored, windows),
        "time_able_to_alert": metrics.share_over_people(names, able, windows),
        **alert_figures([tally for outcome in outcomes for tally in outcome.tallies()]),
        "not_assessed": {reason: count / sum(windows) for reason, count in reasons.most_common()},
    }


def _by_level(labels: NDArray) -> list[dict[str, Any]]:
    levels, rows = binned_levels(labels["level"]), []
    for level in np.unique(levels[levels > 0]).tolist():
        own = labels[(levels == level) | (levels == 0)]
        rows.append({"level": level, **window_figures_of(own)})
    return rows if len(rows) > 1 else []


def _intensity(labels: NDArray) -> dict[str, Any] | None:
    """Compare the level that a head expects with the labelled one, if both have several."""
    labels = labels[np.isfinite(labels["intensity"])]
    people, levels, expected = labels["person"].astype(str), labels["level"], labels["intensity"]
    if len(np.unique(levels)) <= 2:
        return None
    return {
        "mean_absolute_error": metrics.ratio_over_people(people, np.abs(expected - levels)),
        "error_of_a_constant": metrics.ratio_over_people(
            people, np.abs(np.median(levels) - levels)
        ),
        "correlation": metrics.correlation_over_people(people, levels, expected),
    }


def _by_expression(labels: NDArray) -> list[dict[str, Any]]:
    rows = []
    for expression in sorted(set(labels["expression"]) - {""}):
        own = labels[labels["expression"] == expression]
        called = metrics.ratio_over_people(
            own["person"].astype(str), own["score"] >= own["threshold"]
        )
        rows.append({"expression": expression, "windows": len(own), "over_threshold": called})
    return rows


def person_figures(outcome: PersonResult) -> dict[str, Any]:
    labels, tallies = scored_labels([outcome]), outcome.tallies()
    pain, scores = labels["level"] > 0, labels["score"]
    delays_s = [delay_s for tally in tallies for delay_s in tally.delays_s]
    return {
        "person": outcome.person,
        "windows": len(labels),
        "auc": metrics.finite(metrics.auc(pain, scores)),
        "balanced_accuracy": metrics.finite(metrics.balanced_accuracy(pain, scores >= 0.5)),
        "time_assessed": outcome.states["scored"] / max(outcome.states["all"], 1),
        "episodes": len(delays_s),
        "episodes_caught": int(np.isfinite(delays_s).sum()),
        "false_alerts": sum(tally.false_alerts for tally in tallies),
        "pain_free_hours": sum(tally.pain_free_hours for tally in tallies),
    }
