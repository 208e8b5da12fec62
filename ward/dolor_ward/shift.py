"""One patient's shift, as the bed's page and the handover show it."""

from collections import defaultdict
from dataclasses import dataclass

from dolor_ward import trend
from dolor_ward.beds import MAX_JITTER_S, MAX_SPAN_S, BedState
from dolor_ward.history import History
from dolor_ward.rows import Alert, Entry, Span

TIMELINE_STEPS = 360
SHORTEST_TIMELINE_S = 480  # so that the ticks of its axis are whole minutes apart


@dataclass(frozen=True, slots=True)
class Shift:
    bed: str
    start: float
    end: float
    since_arrival: bool
    axis_start: float
    trend: str
    totals: list[tuple[str, float]]  # seconds
    alerts: list[Alert]  # newest first, as are the entries
    verdicts: dict[str | None, Entry]
    entries: list[Entry]

    def percent(self, time: float) -> float:
        return round(100 * max(time - self.axis_start, 0) / (self.end - self.axis_start), 2)

    @property
    def scores(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind == "score"]

    @property
    def notes(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind in ("score", "treatment", "note")]


def shift_of(bed: BedState, history: History, end: float, hours: float) -> Shift:
    stay, history, shift_start = bed.stay, history.of_stay(bed.stay), end - 3600 * hours
    start = min(max(shift_start, stay.stay_since), end)
    axis_start = min(start, end - SHORTEST_TIMELINE_S)
    spans = [s for s in history.spans(bed.id, start - 2 * MAX_SPAN_S, end) if s.end > start]
    totals: dict[str, float] = defaultdict(float)
    for span in spans:
        totals[_meaning(span)] += min(span.end, end) - max(span.start, start)
    unheard_s = end - start - sum(totals.values())
    listed = [total for total in sorted(totals.items(), reverse=True) if total[1] >= 0.5]
    if unheard_s > MAX_JITTER_S:
        listed.append(("No data", unheard_s))
    alerts = {a.id: a for a in history.alerts(bed.id, shift_start)}
    alerts |= {alert.id: alert for alert in history.open_alerts(bed.id)}
    codes = trend.draw(spans, axis_start, end, TIMELINE_STEPS)
    return Shift(
        bed.id,
        start,
        end,
        start == stay.stay_since,
        axis_start,
        trend.blank_before(codes, (start - axis_start) / (end - axis_start)),
        listed,
        sorted(alerts.values(), key=lambda alert: -alert.raised),
        history.verdicts(bed.id, min((alert.raised for alert in alerts.values()), default=end)),
        history.entries(bed.id, shift_start)[::-1],
    )


def _meaning(span: Span) -> str:
    if span.state == "care":
        return "Care"
    if not trend.is_assessed(span):
        return "Not assessed"
    if span.state == "pain_signs":
        return "Signs of pain"
    if not span.validated:
        return "No signs (model unvalidated)"
    return "No signs" if span.baseline == "confirmed" else "No signs (baseline unconfirmed)"
