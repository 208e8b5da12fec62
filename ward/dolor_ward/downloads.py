"""The exports, for the page and for `dolor ward export` alike."""

import math
from collections.abc import Iterator
from typing import Literal

from dolor.core.errors import InputError
from dolor_ward import exports, fhir, marks
from dolor_ward.clocks import now
from dolor_ward.history import History
from dolor_ward.rows import BedRow
from dolor_ward.settings import WardConfig

Format = Literal["csv", "fhir", "marks"]
Period = Literal["shift", "stay", "all"]
FILES: dict[Format, tuple[str, str]] = {
    "csv": ("history.csv", "text/csv"),
    "fhir": ("fhir.json", "application/fhir+json"),
    "marks": ("marks.csv", "text/csv"),
}


def export_chunks(
    history: History, config: WardConfig, bed: str, kind: Format, period: Period, stay: str | None
) -> Iterator[bytes]:
    """Export a period of the bed's current patient, or with `stay` all of that one."""
    rows = history.of_bed(BedRow, bed)
    if not rows and bed not in config.beds:
        known = ", ".join(row.bed for row in history.beds()[:20]) or "none"
        raise InputError(f"nothing is kept of a bed {bed!r}. The beds are: {known}")
    if stay and history.stay(bed, stay) is None:
        raise InputError(f"{bed} has had no stay {stay!r} in the time that is kept")
    if stay or period != "all":
        history = history.of_stay(stay or (rows[0].stay if rows else None) or "")
    is_shift = period == "shift" and not stay
    # No end: what was entered before the clock was set back lies ahead.
    start = now().wall - 3600 * config.ward.shift_hours if is_shift else -math.inf
    chosen = history, bed, start, math.inf
    if kind == "fhir":
        return fhir.bundle_chunks(*chosen)
    if kind == "marks":
        return exports.csv_chunks(marks.MARK_COLUMNS, marks.mark_rows(*chosen))
    return exports.csv_chunks(exports.HISTORY_COLUMNS, exports.history_rows(*chosen))
