"""The words of a notification."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from dolor_ward.outbound.calls import Call
from dolor_ward.words import duration, one_line, when

MAX_NAMED = 40  # beds in a summary. Every pain alarm that still waits is named.
LATE_S = 10


class Notice(NamedTuple):
    title: str
    body: str


def _headline(call: Call, is_over: bool) -> str:
    headline = f"{call.place}: {call.what}{' (since answered or ended)' * is_over}"
    return one_line(f"SIMULATED {headline}" if call.simulated else headline)


def _link(url: str, call: Call) -> str:
    return f"{url}/beds/{call.bed}" if call.bed else f"{url}/"


def _paragraph(call: Call, is_over: bool, url: str, now: float) -> str:
    """The bed and the reason come first, as a pager may show no more, and may drop the title."""
    waited_s = now - call.since
    lines = [f"{_headline(call, is_over)}: {one_line(call.reason)}.", _link(url, call)]
    notes = [f"Since {when(call.since)}"]
    if waited_s >= LATE_S and not is_over:
        notes[0] += f", unanswered for {duration(waited_s)}"
    if call.unvalidated:
        notes.append("Unvalidated model")
    if call.alarm:
        notes.append(f"Alarm {one_line(call.alarm)}")
    return "\n".join([*lines, ". ".join(notes)])


def notice_of(calls: Sequence[tuple[Call, bool]], ward: str, url: str, now: float) -> Notice:
    """Word these calls, each with whether it is over, as one message."""
    if len(calls) == 1:
        return Notice(_headline(*calls[0]), _paragraph(*calls[0], url, now))
    counts = Counter("since answered or ended" if over else call.what for call, over in calls)
    title = one_line(f"{ward}: " + ", ".join(f"{n} × {what}" for what, n in counts.most_common()))
    if all(call.simulated for call, _ in calls):
        title = f"SIMULATED {title}"
    if all(call.kind == "pain" and not over for call, over in calls):
        return Notice(title, "\n\n".join(_paragraph(*pair, url, now) for pair in calls))
    # The ward's own faults, then what still waits.
    named = sorted(calls, key=lambda pair: (pair[1], bool(pair[0].bed)))[:MAX_NAMED]
    lines = [title, f"{url}/"]
    for call, over in named:
        alarm = f" Alarm {call.alarm}" if call.alarm else ""
        lines.append(one_line(f"{_headline(call, over)}: {call.reason}.{alarm}"))
    if len(calls) > MAX_NAMED:
        lines.append(f"And {len(calls) - MAX_NAMED} more.")
    return Notice(title, "\n".join(lines))
