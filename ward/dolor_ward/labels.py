"""Nurses' marks as labels within beds' recordings. It needs OpenCV, which the page does not."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dolor.core.errors import InputError
from dolor.core.records import HOP_S
from dolor.replay.readers import stored
from dolor_ward.history import History
from dolor_ward.marks import marks, subject_of
from dolor_ward.rows import WITHDRAWN, DeviceStay, Stay, withdrawal_key

log = logging.getLogger(__name__)

LABEL_COLUMNS = ("subject", "recording", "start", "end", "label", "source")
MIN_LABEL_S = 6  # one window


@dataclass(frozen=True, slots=True)
class Placed:
    """A recording, on the ward's clock and in one of its stays."""

    folder: Path
    description: stored.Description
    stay: Stay
    zero: float  # the ward's time at its second 0
    first_s: float
    last_s: float
    # A bed that did not hear of a discharge goes on to record the next patient.
    outlasts_stay: bool

    @property
    def subject(self) -> str:
        return subject_of(self.stay.bed, self.stay.id)

    def is_withdrawn(self, history: History) -> bool:
        """Consent that is given again does not bring back what was kept before."""
        if self.stay.recording is not None and not self.stay.recording:
            return True
        if withdrawn_at_bed(history, self.description):
            return True
        since = history.of_stay(self.stay.id).entries(
            self.stay.bed, self.zero + self.first_s + HOP_S
        )
        return any((entry.kind, entry.note) == ("command", WITHDRAWN) for entry in since)

    def within(self, start: float, end: float) -> tuple[float, float] | None:
        """Return this period in the recording's seconds, if a window of it was recorded."""
        start_s, end_s = max(start - self.zero, self.first_s), min(end - self.zero, self.last_s)
        return (round(start_s, 1), round(end_s, 1)) if end_s - start_s >= MIN_LABEL_S else None

    def label_rows(self, history: History, name: str) -> Iterator[dict]:
        period = self.zero + self.first_s, self.zero + self.last_s
        for mark in marks(history.of_stay(self.stay.id), self.stay.bed, *period):
            if span_s := self.within(mark.start, mark.end):
                cells = self.subject, name, *span_s, mark.label, mark.source
                yield dict(zip(LABEL_COLUMNS, cells, strict=True))


def withdrawn_at_bed(history: History, about: stored.Description) -> bool:
    """It holds even for a recording that cannot be placed, as after a restore."""
    return bool(about.bed and about.stay and history.entry(about.bed, withdrawal_key(about.stay)))


def find_recordings(folder: Path) -> list[Path]:
    recordings = sorted(file.parent for file in folder.rglob(stored.DESCRIPTION_FILE))
    if not recordings:
        raise InputError(f"{folder}: holds no folder from dolor record, or from a bed's [record]")
    return recordings


def place(history: History, folder: Path) -> Placed:
    """Raise InputError unless it is known when, and of whom, the recording was made."""
    about = stored.describe(folder)
    if about.bed is None or about.started_at is None:
        raise InputError(f"{folder}: does not say at which bed and when it was recorded")
    if (first := next(stored.read_windows(folder), None)) is None:
        raise InputError(f"{folder}: is empty")
    first_s, last_s = first.time_s - HOP_S, stored.read_duration_s(folder)
    start = about.started_at + first_s  # all that the first release stored
    if about.uptime_id:
        heard = history.ward_time(about.bed, about.uptime_id, about.uptime_s + first_s)
        if heard is None:
            raise InputError(f"{folder}: the ward never heard {about.bed} during that power-up")
        start = heard
    zero = start - first_s
    stay = _stay_of(history, about.bed, about.stay, zero + (first_s + last_s) / 2)
    ended_s = math.inf if stay is None or stay.ended is None else stay.ended - zero
    if stay is None or ended_s <= first.time_s:
        raise InputError(f"{folder}: the ward knows of no such stay in {about.bed} at that time")
    return Placed(folder, about, stay, zero, first_s, min(last_s, ended_s), ended_s < last_s)


def _stay_of(history: History, bed: str, device_stay: str, time: float) -> Stay | None:
    """`dolor record` knows of no stay, so its recording is of whoever was in the bed."""
    for link in history.of_bed(DeviceStay, bed) if device_stay else ():
        if link.device_stay == device_stay:
            return history.stay(bed, link.stay)
    return next((s for s in history.of_bed(Stay, bed) if s.ended is None or time < s.ended), None)


def label_rows(history: History, folder: Path) -> Iterator[dict]:
    """Yield the marks that fall within the recordings under this folder."""
    for recording in find_recordings(folder):
        try:
            placed = place(history, recording)
        except InputError as error:
            log.warning("left out: %s", error)
            continue
        if not placed.is_withdrawn(history):
            yield from placed.label_rows(history, f"./{recording.relative_to(folder).as_posix()}")
