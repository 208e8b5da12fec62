"""What a nurse does to a bed. Each returns the words to show, or raises with why it failed."""

import asyncio
import secrets
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from dolor.core.commands import MAX_CARE_S, MAX_PAUSE_S
from dolor.core.errors import InputError
from dolor.protocol import messages
from dolor_ward.beds import COMMAND_WORDS
from dolor_ward.rows import Entry
from dolor_ward.scales import check_total
from dolor_ward.station import now
from dolor_ward.web.guard import Visit
from dolor_ward.words import clock

REPLY_WITHIN_S = 5.0
MAX_NOTE_CHARACTERS = 500
Note = Annotated[str, Meta(max_length=MAX_NOTE_CHARACTERS)]
_COMMANDS = {
    kind.__struct_config__.tag: kind
    for kind in messages.COMMAND_TYPES
    if kind not in (messages.Received, messages.Acknowledge)
}


class AcknowledgeForm(Struct):
    alerts: str  # ids, with spaces between


class MarkForm(Struct):
    alert: str
    verdict: Literal["false", "pain"]


class CommandForm(Struct):
    command: str
    minutes: Annotated[int, Meta(ge=1)] | None = None


class ScoreForm(Struct):
    scale: Annotated[str, Meta(max_length=40)]
    total: int
    note: Note = ""


class NoteForm(Struct):
    kind: Literal["treatment", "note"]
    note: Note = ""


async def _ask(visit: Visit, kind: type[messages.NurseCommand], **fields: Any) -> None:
    """Return once the bed has said that it obeyed."""
    bed, name = visit.bed, visit.bed.name
    fields.update(request_id=secrets.token_hex(8), sent_at=bed.device_clock(now()))
    if (awaited := visit.station.send(bed, kind(by=visit.user.name, **fields))) is None:
        raise HTTPException(503, f"There is no link to {name}. Nothing was changed.")
    try:
        reply = await asyncio.wait_for(asyncio.wrap_future(awaited), REPLY_WITHIN_S)
    except asyncio.TimeoutError:
        raise HTTPException(504, f"{name} did not answer. Go and check the bed.") from None
    if not reply.ok:
        raise HTTPException(409, f"{name} refused: {reply.reason}.")


async def _acknowledge(visit: Visit, ids: list[str], false_alarm: bool = False) -> str:
    station, bed, moment = visit.station, visit.bed, now()
    with station.lock:
        waiting = [a for a in bed.open_alerts() if a.waiting and a.id in ids]
        silent = bed.is_silent(moment, station.config.ward.silent_after_s)
        # No device will ever answer these. If one comes back still ringing, so does the page.
        stranded = [alert for alert in waiting if silent or alert.forgotten]
        for alert in stranded:
            alert.waiting = False
            if alert.answered is None:
                alert.answered, alert.answered_by = moment.wall, visit.user.name
            done = bed.entry(
                moment, "command", visit.user.name, "alarm acknowledged on the ward only"
            )
            station.store(bed, [alert, done])
    asked = [alert for alert in waiting if alert not in stranded]
    await asyncio.gather(
        *(_ask(visit, messages.Acknowledge, id=a.id, false_alarm=false_alarm) for a in asked)
    )
    if silent and stranded:
        return f"{bed.name}: acknowledged here only. The bed cannot be reached: check the patient."
    return f"{bed.name}: {'alarm acknowledged' if waiting else 'that alarm was already answered'}."


async def acknowledge(visit: Visit) -> str:
    return await _acknowledge(visit, visit.form(AcknowledgeForm).alerts.split())


async def mark(visit: Visit) -> str:
    """Record whether a pain alarm was real, and acknowledge it if it still waits."""
    form, bed = visit.form(MarkForm), visit.bed
    alert = bed.alerts.get(form.alert) or visit.station.history.alert(bed.id, form.alert)
    if alert is None or alert.kind != "pain":
        raise HTTPException(404, f"{bed.name} has no such pain alarm.")
    entry = bed.entry(now(), form.verdict, visit.user.name)
    entry.alert, entry.stay = alert.id, alert.stay
    if form.verdict == "false" and not visit.station.history.verdicts(bed.id, alert.raised).get(
        alert.id
    ):
        entry.key = f"false {alert.id}"  # as the bed will report it, so that it is listed once
    await run_in_threadpool(_save, visit, entry)
    await _acknowledge(visit, [alert.id], form.verdict == "false")
    return f"{bed.name}: {entry.title.lower()}."


async def command(visit: Visit) -> str:
    form = visit.form(CommandForm)
    if form.command not in _COMMANDS:
        raise InputError(f"A command is one of {', '.join(_COMMANDS)}.")
    fields = {}
    longest_s = {"pause": MAX_PAUSE_S, "care": MAX_CARE_S}.get(form.command)
    if form.minutes and longest_s:
        if 60 * form.minutes > longest_s:
            raise InputError(f"That can last {longest_s // 60} minutes at most.")
        fields["seconds"] = 60 * form.minutes
    await _ask(visit, _COMMANDS[form.command], **fields)
    return f"{visit.bed.name}: {COMMAND_WORDS[form.command]}."


def score(visit: Visit) -> str:
    form = visit.form(ScoreForm)
    check_total(form.scale, form.total)
    entry = visit.bed.entry(now(), "score", visit.user.name, form.note.strip())
    entry.scale, entry.total = form.scale, form.total
    entry.trigger = visit.station.config.trigger(form.scale)
    return _save(visit, entry)


def note(visit: Visit) -> str:
    form = visit.form(NoteForm)
    if form.kind == "note" and not form.note.strip():
        raise InputError("The note is empty.")
    return _save(visit, visit.bed.entry(now(), form.kind, visit.user.name, form.note.strip()))


def _save(visit: Visit, entry: Entry) -> str:
    station, bed = visit.station, visit.bed
    with station.database.writing() as connection:
        connection.execute(*entry.saved())
    with station.lock:
        bed.revision += 1
        if entry.kind == "treatment" or entry.trigger is not None:
            bed.last_care = entry
    station.on_change(bed.id)
    saved = f"{bed.name}: {entry.title}, saved."
    if entry.needs_reassessment:
        saved += f" Reassess at {clock(entry.time + 60 * station.config.ward.reassess_after_min)}."
    return saved


def remove(visit: Visit) -> str:
    station, bed = visit.station, visit.bed
    if station.config.beds:
        raise InputError("This ward lists its beds: take it out of [beds] in the configuration.")
    if not bed.is_silent(now(), station.config.ward.silent_after_s):
        raise InputError(f"{bed.name} is still sending. Switch its device off first.")
    if any(alert.waiting for alert in bed.open_alerts()):
        raise InputError(f"{bed.name} has an unanswered alarm. Acknowledge it first.")
    station.remove(bed)
    return f"{bed.name} removed."
