"""What a nurse puts in the record. It needs no bed to be listening, and is safe to repeat."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace
from starlette.exceptions import HTTPException

from dolor.core.errors import InputError
from dolor.core.profiles import ProfileName
from dolor_ward.beds import BedState
from dolor_ward.clocks import Now, now
from dolor_ward.rows import Entry, EntryKind, StoredRow
from dolor_ward.scales import check_total
from dolor_ward.stays import new_id
from dolor_ward.web.guard import UserRequest
from dolor_ward.words import clock

STORED_WITHIN_S = 5.0
OBEYED_WITHIN_S = 3.0
DOUBLE_TAP_S = 5.0
MAX_NOTE_CHARACTERS = 500
MAX_NUMBER_CHARACTERS = 40
Note = Annotated[str, Meta(max_length=MAX_NOTE_CHARACTERS)]


class Aim(Struct):
    key: Annotated[str, Meta(pattern=r"^[\w-]{8,64}\Z")] | None = None  # the same in a retry
    stay: str | None = None  # whom the page was showing


class ScoreForm(Struct):
    scale: Annotated[str, Meta(max_length=40)]
    total: str = ""
    note: Note = ""


class NoteForm(Struct):
    kind: Literal["treatment", "note"] | None = None
    note: Note = ""


class StrikeForm(Struct):
    entry: str
    why: Note = ""


class AdmitForm(Struct):
    patient: Literal["same", "new"] | None = None
    profile: ProfileName | None = None
    hospital_number: str = ""


class RecordingForm(Struct):
    on: bool
    earlier: str | None = None  # the stay, if it is not the present one


def key_of(request: UserRequest) -> str:
    return request.form(Aim).key or new_id()


def check_patient(request: UserRequest) -> None:
    bed = request.bed
    if request.form(Aim).stay not in (None, bed.stay.id):
        raise HTTPException(409, f"The patient in {bed.name} has changed. Nothing was saved.")


def _stored_entry(request: UserRequest, key: str) -> Entry | None:
    return request.bed.unstored.get(key) or request.station.history.entry(request.bed.id, key)


def commit(request: UserRequest, change: Callable[[str, Now], list[StoredRow]]) -> Entry:
    """Make the change unless it has been made. Its last row is its entry, returned once stored."""
    station, bed, key = request.station, request.bed, key_of(request)
    with station.lock:
        moment = now()
        if earlier := _stored_entry(request, key):
            rows: list[StoredRow] = [earlier]
        else:
            check_patient(request)
            rows = change(key, moment)
        stored = station.store(bed, rows)
        if not bed.is_silent(moment):
            station.send_order(bed, moment)
    if not (stored and stored.wait(STORED_WITHIN_S)):
        words = "Not stored yet: the ward's storage is failing. It keeps trying. Keep a paper note."
        raise HTTPException(503, words)
    assert isinstance(rows[-1], Entry)
    return rows[-1]


def once(bed: BedState, entry: Entry, moment: Now) -> list[StoredRow]:
    """Enter it, unless it is a second tap. By then the page may have emptied the note."""
    if bed.last_entered and moment.steady - bed.last_entered[1].steady < DOUBLE_TAP_S:
        last = bed.last_entered[0]
        if replace(entry, key=last.key, time=last.time, note=entry.note or last.note) == last:
            return [last]
    return bed.enter(entry, moment)


def _enter(request: UserRequest, kind: EntryKind, note: str, **score: Any) -> str:
    bed, asked = request.bed, now().wall

    def entered(key: str, moment: Now) -> list[StoredRow]:
        entry = bed.entry(moment, kind, request.user.name, note.strip(), key)
        return once(bed, replace(entry, **score), moment)

    entry = commit(request, entered)
    saved = "saved" if entry.time >= asked else f"already saved at {clock(entry.time)}"
    words = f"{bed.name}: {entry.title}, {saved}."
    if kind != "note" and (due := bed.chart.reassess_at):
        words += f" Reassess at {clock(due)}."
    return words


def score(request: UserRequest) -> str:
    form = request.form(ScoreForm)
    if not (whole := re.fullmatch(r"\s*([-+]?\d{1,9})([.,]0*)?\s*", form.total)):
        raise InputError("A total is a whole number, such as 4.")
    total = int(whole[1])
    check_total(form.scale, total)
    trigger = request.station.config.trigger(form.scale)
    return _enter(request, "score", form.note, scale=form.scale, total=total, trigger=trigger)


def note(request: UserRequest) -> str:
    form = request.form(NoteForm)
    if form.kind is None:
        raise InputError("Not saved yet. Tap Add note, or Treatment given.")
    if form.kind == "note" and not form.note.strip():
        raise InputError("The note is empty.")
    return _enter(request, form.kind, form.note)


def strike(request: UserRequest) -> str:
    form, bed = request.form(StrikeForm), request.bed
    if not form.why.strip():
        raise InputError("Say why it is struck out.")

    def struck(_: str, moment: Now) -> list[StoredRow]:
        entry = _stored_entry(request, form.entry)
        if entry is None or entry.kind == "command":
            raise HTTPException(404, f"{bed.name} has no such score, treatment, note or mark.")
        if entry.struck is None:
            entry.struck, entry.struck_by = moment.wall, request.user.name
            entry.struck_why = form.why.strip()
        return bed.enter(entry, moment)

    entry = commit(request, struck)
    return f"{bed.name}: {entry.title}, struck out by {entry.struck_by}."


def discharge(request: UserRequest) -> str:
    commit(request, lambda key, moment: request.bed.discharge(request.user.name, key, moment))
    return _once_obeyed(request, "patient discharged")


def admit(request: UserRequest) -> str:
    form, bed, by = request.form(AdmitForm), request.bed, request.user.name
    number = form.hospital_number.strip()
    if len(number) > MAX_NUMBER_CHARACTERS or not number.isprintable():
        raise InputError(
            f"A hospital number is one line of {MAX_NUMBER_CHARACTERS} characters at most."
        )

    def admitted(key: str, moment: Now) -> list[StoredRow]:
        is_same = form.patient == "same" if form.patient else bed.stays.awaits_admission
        rows = [] if is_same or not bed.stay.began else bed.discharge(by, new_id(), moment)
        return rows + bed.admit(by, key, moment, form.profile, number)

    return _once_obeyed(request, commit(request, admitted).note)


def recording(request: UserRequest) -> str:
    form, bed = request.form(RecordingForm), request.bed
    on = form.on
    if on and bed.status and bed.status.recording is None:
        raise InputError(f"{bed.name} is not set up to record.")

    def changed(key: str, moment: Now) -> list[StoredRow]:
        stay = bed.stays.by_id.get(form.earlier) if form.earlier else bed.stay
        if stay is None:
            raise HTTPException(404, f"No such stay is kept for {bed.name}.")
        if on and stay is not bed.stay:
            raise InputError("That patient has left, so recording cannot start.")
        return bed.set_recording(stay, on, request.user.name, key, moment)

    return _once_obeyed(request, commit(request, changed).note)


def _once_obeyed(request: UserRequest, words: str) -> str:
    station, bed = request.station, request.bed
    with station.lock:
        if not (station.broker_fault or bed.is_silent(now())):
            station.revised.wait_for(lambda: not bed.stays.orders, OBEYED_WITHIN_S)
        if bed.stays.orders:
            words += ". The bed has not heard yet, and is told as soon as it can be"
    return f"{bed.name}: {words}."
