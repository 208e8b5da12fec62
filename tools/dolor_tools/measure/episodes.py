"""Scores over time, against labelled pain: episodes caught, delay and false alerts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dolor.core.records import HOP_S, WINDOW_S, Floats
from dolor_tools.data.corpus import Labelled, spans_s
from dolor_tools.data.examples import Flags
from dolor_tools.data.importers import Stretch
from dolor_tools.measure.metrics import (
    finite,
    over_people,
    poisson_interval,
    poisson_upper_bound,
    ratio_over_people,
    share,
    share_over_people,
    unless_few,
)
from dolor_tools.measure.policy import follow

# An alert this near a pain label is not counted false, nor is the time counted pain-free. The lead
# is for pain that began before its label, so it stops at a no-pain label.
LEAD_S = 30.0
GRACE_S = 15.0
THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True, slots=True)
class Timeline:
    """A value, or a row of them, for each second of a recording. NaN is no score."""

    person: str
    name: str
    times_s: Floats
    values: NDArray
    episodes_s: tuple[tuple[float, float], ...] = ()
    joined: bool = False  # no-pain clips laid end to end
    calm_ends_s: tuple[float, ...] = ()  # of the no-pain labels
    unknown_s: tuple[tuple[float, float], ...] = ()  # neither pain nor pain-free

    @classmethod
    def of(cls, rows: Sequence[Stretch], times_s: Floats, values: NDArray) -> "Timeline":
        """`rows` are all the labels of one recording."""
        return cls(
            *(rows[0].subject, rows[0].recording, times_s, values),
            _merged(spans_s(rows, "pain", times_s)),
            calm_ends_s=tuple(row.end_s for row in rows if row.label == "none" and row.end_s),
            unknown_s=tuple(spans_s(rows, "unknown", times_s)),
        )

    @property
    def unknown(self) -> Flags:
        flags = np.zeros(len(self.times_s), bool)
        for start_s, end_s in self.unknown_s:
            flags |= (self.times_s > start_s) & (self.times_s <= end_s)
        return flags

    @property
    def near_pain(self) -> Flags:
        near = np.zeros(len(self.times_s), bool)
        for start_s, end_s in self.episodes_s:
            calm_s = max([start_s - LEAD_S, *(s for s in self.calm_ends_s if s < start_s)])
            near |= (self.times_s > calm_s) & (self.times_s <= end_s + GRACE_S)
        return near

    @property
    def pain_free(self) -> Flags:
        return ~(self.near_pain | self.unknown)


@dataclass(frozen=True, slots=True)
class Tally:
    person: str
    pain_free_hours: float
    false_alerts: int
    delays_s: tuple[float, ...]  # one for each episode; NaN if it was missed
    joined: bool


def lay_out(
    person: str, recordings: Sequence[Labelled], values: Sequence[NDArray]
) -> list[Timeline]:
    """Return a timeline for each recording, and one for all the no-pain clips.

    Clips have no time between them. Laid end to end, each for as long as it lasts, they are the
    nearest thing to pain-free time that such a data set has.
    """
    timelines, calm = [], []
    for recording, rows in zip(recordings, values, strict=True):
        track = recording.track
        if not track.is_clip:
            timelines.append(Timeline.of(recording.rows, track.times_s, rows))
        elif len(rows) and {row.label for row in recording.rows} == {"none"}:
            calm += [np.repeat(rows[:1], math.floor(WINDOW_S / HOP_S), axis=0), rows]
    if calm:
        rows = np.concatenate(calm)
        times_s = HOP_S * np.arange(1, len(rows) + 1)
        timelines.append(Timeline(person, "no-pain clips", times_s, rows, joined=True))
    return timelines


def _merged(pain_s: Sequence[tuple[float, float]]) -> tuple[tuple[float, float], ...]:
    merged: list[tuple[float, float]] = []
    for start_s, end_s in pain_s:
        if merged and start_s - merged[-1][1] <= GRACE_S:
            merged[-1] = merged[-1][0], max(end_s, merged[-1][1])
        else:
            merged.append((start_s, end_s))
    return tuple(merged)


def tally(timeline: Timeline, watched: Flags, raised: Flags, alerting: Flags) -> Tally:
    """Count alerts. `alerting` marks the seconds with pain signs during an alert's episode."""
    free, alerting_s = timeline.pain_free, timeline.times_s[alerting]
    delays_s = []
    for start_s, end_s in timeline.episodes_s:
        during_s = alerting_s[(alerting_s >= start_s) & (alerting_s <= end_s + GRACE_S)]
        delays_s.append(float(during_s[0] - start_s) if len(during_s) else math.nan)
    hours = float((free & watched).sum() * HOP_S / 3600)
    false_alerts = int((free & raised).sum())
    return Tally(timeline.person, hours, false_alerts, tuple(delays_s), timeline.joined)


def tally_at(timeline: Timeline, threshold: float) -> Tally:
    """Count the alerts that the device's policy would raise on a timeline of scores."""
    scores = timeline.values
    return tally(timeline, np.isfinite(scores), *follow(timeline.times_s, scores, threshold))


def column(timelines: Sequence[Timeline], index: int) -> list[Timeline]:
    return [replace(timeline, values=timeline.values[:, index]) for timeline in timelines]


def alert_figures(tallies: Sequence[Tally]) -> dict[str, Any]:
    people = [tally.person for tally in tallies]
    hours = [tally.pain_free_hours for tally in tallies]
    false_alerts = [tally.false_alerts for tally in tallies]
    sufferers = np.array([tally.person for tally in tallies for _ in tally.delays_s])
    delays_s = np.array([delay_s for tally in tallies for delay_s in tally.delays_s])
    caught = np.isfinite(delays_s)

    def median_delay_s(weights: Floats) -> float:
        drawn = np.repeat(delays_s[caught], weights.astype(int))
        return float(np.median(drawn)) if len(drawn) else math.nan

    rate = ratio_over_people(people, false_alerts, hours)
    bound = poisson_upper_bound(sum(false_alerts), sum(hours))
    if bound is not None:
        # Resampling people cannot allow for the luck in a small count.
        low, high = poisson_interval(sum(false_alerts), sum(hours))
        rate["low"] = low if rate["low"] is None else min(rate["low"], low)
        rate["high"] = max(rate["high"] or 0, high)
    delay_s = unless_few(sufferers[caught], over_people(sufferers[caught], median_delay_s))
    return {
        "episodes": len(delays_s),
        "episodes_caught": share_over_people(sufferers, caught),
        "median_delay_s": delay_s,
        "pain_free_hours": sum(hours),
        "pain_free_hours_from_clips": sum(t.pain_free_hours for t in tallies if t.joined),
        "false_alerts": sum(false_alerts),
        "false_alerts_per_hour": rate,
        "false_alerts_per_hour_bound": bound,
    }


def at_thresholds(
    timelines: Sequence[Timeline], pain: Flags, scores: Floats
) -> list[dict[str, float | None]]:
    """Return what each threshold would catch and cost, whether or not the sensors may alert."""
    rows = []
    for threshold in THRESHOLDS:
        tallies = [tally_at(timeline, threshold) for timeline in timelines]
        hours = sum(tally.pain_free_hours for tally in tallies)
        count = sum(tally.false_alerts for tally in tallies)
        delays_s = np.array([delay_s for tally in tallies for delay_s in tally.delays_s])
        rows.append(
            {
                "threshold": threshold,
                "hit_rate": finite(share(scores[pain] >= threshold)),
                "false_acceptance": finite(share(scores[~pain] >= threshold)),
                "episodes_caught": finite(share(np.isfinite(delays_s))),
                "false_alerts": count,
                "false_alerts_per_hour": count / hours if hours else None,
            }
        )
    return rows
