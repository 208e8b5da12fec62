"""A stretch of history as a string, a character for each equal step, which static/trend.js draws.

`.` is no data, `x` not assessed, `c` care, `0`-`9` a score without signs, `A`-`J` one with signs.
`s` is a silent study. A space is time before the patient was first seen, which is no gap.
"""

import math
from collections.abc import Iterable

from dolor.core.records import Judged, is_calm
from dolor_ward.rows import TrendSpan

NO_DATA = "."
# Where a step holds several things, the one that a nurse would least want hidden wins.
_PRECEDENCE = ".0123456789scxABCDEFGHIJ"
_RANK = {code: rank for rank, code in enumerate(_PRECEDENCE)}
RECENT_STEP_S = 10
RECENT_STEPS = 60


def is_assessed(seen: Judged) -> bool:
    return seen.state == "pain_signs" or is_calm(seen)


def code_of(span: TrendSpan, score: float | None) -> str:
    if span.silent:
        return "s"
    if span.state == "care":
        return "c"
    if not is_assessed(span):
        return "x"
    codes = "0123456789" if span.state == "no_signs" else "ABCDEFGHIJ"
    return codes[min(int((score or 0) * 10), 9)]


def draw(spans: Iterable[TrendSpan], start: float, end: float, steps: int) -> str:
    """A calm step that is under half covered shows as a gap."""
    step_s = (end - start) / steps
    codes, covered = [NO_DATA] * steps, [0.0] * steps
    for span in spans:
        code = code_of(span, span.mean_score)
        first, last = (span.start - start) / step_s, (span.end - start) / step_s
        for step in range(max(int(first), 0), min(math.ceil(last), steps)):
            covered[step] += min(last, step + 1) - max(first, step)
            codes[step] = max(codes[step], code, key=_RANK.__getitem__)
    return "".join(
        NO_DATA if code.isdigit() and share < 0.5 else code
        for code, share in zip(codes, covered, strict=True)
    )


def blank_before(codes: str, share: float) -> str:
    """Blank whatever has no data within this leading share of the steps."""
    steps = min(max(math.ceil(share * len(codes)), 0), len(codes))
    return codes[:steps].lstrip(NO_DATA).rjust(steps) + codes[steps:]


class RecentTrend:
    """The last ten minutes of one bed, ending with the step of its latest assessment or now."""

    def __init__(self, codes: str = NO_DATA * RECENT_STEPS, now: float = 0.0) -> None:
        self._codes = codes
        self._last_step = int(now // RECENT_STEP_S)

    def add(self, time: float, code: str) -> None:
        step = int(time // RECENT_STEP_S)
        codes = self._until(step)
        self._codes = codes[:-1] + max(codes[-1], code, key=_RANK.__getitem__)
        self._last_step = step

    def codes(self, now: float, arrival: float) -> str:
        # A step that has only just begun is not yet a gap.
        codes = self._until(int((now - RECENT_STEP_S / 2) // RECENT_STEP_S))
        return blank_before(codes, 1 - (now - arrival) / (RECENT_STEP_S * RECENT_STEPS))

    def _until(self, step: int) -> str:
        passed = step - self._last_step
        return (self._codes + NO_DATA * min(max(passed, 0), RECENT_STEPS))[-RECENT_STEPS:]
