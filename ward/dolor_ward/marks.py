"""The periods that nurses have marked as pain or as comfort, by a score or a verdict."""

from collections.abc import Iterator
from dataclasses import dataclass

from dolor_ward.exports import instant
from dolor_ward.history import History
from dolor_ward.scales import SCALES

MARK_COLUMNS = ("subject", "bed", "start_utc", "end_utc", "label", "source")
ALARM_EVIDENCE_S = 15  # the ten windows of signs that raise an alarm
OBSERVED_S = 60  # before a score is entered


@dataclass(frozen=True, slots=True)
class Mark:
    subject: str
    start: float
    end: float
    label: str
    source: str


def marks(history: History, bed: str, start: float, end: float) -> list[Mark]:
    """Return what nurses said of this period, less whatever they disagree on."""
    found = []
    verdicts = history.verdicts(bed)
    for alert in history.alerts(bed, start):
        if verdict := verdicts.get(alert.id):
            label = "pain" if verdict.kind == "pain" else "none"
            period = alert.raised - ALARM_EVIDENCE_S, alert.raised
            found.append(Mark(subject_of(bed, alert.stay), *period, label, verdict.title.lower()))
    for entry in history.unstruck_entries(bed, start):
        # A total above the lowest but under the trigger is neither pain nor comfort.
        is_lowest = entry.trigger is not None and entry.total == SCALES[entry.scale or ""].lowest
        if entry.reaches_trigger or is_lowest:
            label = "pain" if entry.reaches_trigger else "none"
            period = entry.time - OBSERVED_S, entry.time
            source = f"{entry.scale} {entry.total}"
            found.append(Mark(subject_of(bed, entry.stay), *period, label, source))
    found.sort(key=lambda mark: mark.start)
    disputed = set()
    for index, mark in enumerate(found):
        for later in (found[i] for i in range(index + 1, len(found))):
            if later.start >= mark.end:
                break
            if later.label != mark.label:
                disputed |= {mark, later}
    return [mark for mark in found if mark.start < end and mark not in disputed]


def subject_of(bed: str, stay: str) -> str:
    return f"{bed}-{stay}"


def mark_rows(history: History, bed: str, start: float, end: float) -> Iterator[dict]:
    for mark in marks(history, bed, start, end):
        cells = mark.subject, bed, instant(mark.start), instant(mark.end), mark.label, mark.source
        yield dict(zip(MARK_COLUMNS, cells, strict=True))
