"""One patient's shift or past stay, as the bed's page and the handover show it."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from dolor.core.records import is_calm
from dolor_ward import trend
from dolor_ward.alarms import DISCHARGED, FORGOTTEN
from dolor_ward.beds import MAX_JITTER_S, MAX_SPAN_S
from dolor_ward.history import History
from dolor_ward.rows import Alert, Entry, Event, Stay, TrendSpan

TIMELINE_STEPS = 360
SHORTEST_TIMELINE_S = 480  # so that the ticks of its axis are whole minutes apart


class Answer(NamedTuple):
    by: str | None
    time: float
    waited_s: float  # since it was raised, or since the reminder


@dataclass(frozen=True, slots=True)
class Shift:
    stay: Stay
    start: float
    end: float
    axis_start: float
    trend: str
    totals: list[tuple[str, float]]  # seconds
    alerts: list[Alert]  # newest first, as are the entries
    events: dict[str, list[Event]]  # by alert
    verdicts: dict[str | None, Entry]
    entries: list[Entry]

    def percent(self, time: float) -> float:
        share = (time - self.axis_start) / (self.end - self.axis_start)
        return round(100 * min(max(share, 0), 1), 2)

    def answers(self, alert: Alert) -> list[Answer]:
        answers, called = list[Answer](), alert.raised
        is_waiting = True
        for event in self.events[alert.id]:
            if event.event == "reminded" and not is_waiting:
                called, is_waiting = event.time, True
            elif event.event == "acknowledged" and is_waiting:
                answers.append(Answer(event.by, event.time, event.time - called))
                is_waiting = False
        if alert.answered and not answers:  # format 1 kept no event of an answer on the ward only
            return [Answer(alert.answered_by, alert.answered, alert.answered - alert.raised)]
        return answers

    def closing(self, alert: Alert) -> Event | None:
        """Return the event with which the ward closed it, if the bed never did."""
        ends = (e for e in self.events[alert.id] if e.time == alert.cleared)
        return next((event for event in ends if event.reason in (DISCHARGED, FORGOTTEN)), None)

    def is_estimated(self, alert: Alert) -> bool:
        return any(e.estimated and e.event == "raised" for e in self.events[alert.id])

    @property
    def scores(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind == "score" and entry.struck is None]

    @property
    def notes(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind in ("score", "treatment", "note")]


def shift_of(stay: Stay, history: History, now: float, hours: float = math.inf) -> Shift:
    bed, history, end = stay.bed, history.of_stay(stay.id), stay.ended or now
    shift_start = end - 3600 * hours
    start = min(max(shift_start, stay.began or end), end)
    axis_start = min(start, end - SHORTEST_TIMELINE_S)
    spans = [s for s in history.spans(bed, start - 2 * MAX_SPAN_S, end) if s.end > start]
    totals: dict[str, float] = defaultdict(float)
    for span in spans:
        totals[_meaning(span)] += min(span.end, end) - max(span.start, start)
    unheard_s = end - start - sum(totals.values())
    listed = [total for total in sorted(totals.items(), reverse=True) if total[1] >= 0.5]
    if unheard_s > MAX_JITTER_S:
        listed.append(("No data", unheard_s))
    alerts = {alert.id: alert for alert in history.alerts(bed, shift_start)}
    if stay.ended is None:
        alerts |= {alert.id: alert for alert in history.open_alerts(bed)}
    codes = trend.draw(spans, axis_start, end, TIMELINE_STEPS)
    return Shift(
        stay,
        start,
        end,
        axis_start,
        trend.blank_before(codes, (start - axis_start) / (end - axis_start)),
        listed,
        sorted(alerts.values(), key=lambda alert: -alert.raised),
        {alert.id: history.events_of(alert) for alert in alerts.values()},
        history.verdicts(bed) if alerts else {},
        history.entries(bed, shift_start)[::-1],
    )


def _meaning(span: TrendSpan) -> str:
    if span.silent:
        return "Silent study"
    if span.state == "care":
        return "Care"
    if span.state == "pain_signs":
        return "Signs of pain"
    if not is_calm(span):
        return "Not assessed"
    if not span.intended:
        return "No signs (model not meant for this patient)"
    return "No signs" if span.baseline == "confirmed" else "No signs (baseline unconfirmed)"
