"""What a nurse tells a bed. Each returns the words to show, or raises with why it failed."""

import asyncio
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from dolor.core import commands
from dolor.core.errors import InputError
from dolor_ward.beds import COMMAND_WORDS
from dolor_ward.clocks import Now, now
from dolor_ward.rows import StoredRow
from dolor_ward.stays import new_id
from dolor_ward.web import entries
from dolor_ward.web.guard import UserRequest

REPLY_WITHIN_S = 5.0
_COMMANDS = {
    str(kind.__struct_config__.tag): kind
    for kind in (
        *(commands.Pause, commands.Resume, commands.Care, commands.EndCare),
        *(commands.ConfirmBaseline, commands.ResetBaseline),
    )
}
_CHANGES_OF_PATIENT = {"admit": entries.admit, "discharge": entries.discharge}
_DONE_BEFORE = ("repeated", "already acknowledged")


class AcknowledgeForm(Struct):
    alerts: str  # ids, with spaces between


class MarkForm(Struct):
    alert: str
    verdict: Literal["false", "pain"]


class CommandForm(Struct):
    command: str
    minutes: Annotated[int, Meta(ge=1)] | None = None


async def ask(request: UserRequest, kind: type[commands.NurseCommand], **fields: Any) -> bool:
    """Return once the bed has said that it obeyed: True if just now, False if before."""
    bed, name = request.bed, request.bed.name
    fields = {"request_id": new_id(), "sent_at": bed.clock.read(now())} | fields
    if (awaited := request.station.send(bed, kind(by=request.user.name, **fields))) is None:
        raise HTTPException(503, f"There is no link to {name}. Nothing was changed.")
    try:
        reply = await asyncio.wait_for(asyncio.wrap_future(awaited), REPLY_WITHIN_S)
    except asyncio.TimeoutError:
        raise HTTPException(504, f"{name} did not answer. Go and check the bed.") from None
    if not (reply.ok or (reply.reason or "").startswith(_DONE_BEFORE)):
        raise HTTPException(409, f"{name} refused: {reply.reason}.")
    return reply.ok


async def _acknowledge(request: UserRequest, ids: list[str], false_alarm: bool = False) -> str:
    station, bed = request.station, request.bed
    with station.lock:
        moment = now()
        waiting = [a for a in bed.open_alerts() if a.waiting and a.id in ids]
        silent = bed.is_silent(moment)
        stranded = [alert for alert in waiting if silent or alert.forgotten]
        for alert in stranded:
            station.store(bed, bed.answer_here(alert, request.user.name, moment))
    asked = [alert for alert in waiting if alert not in stranded]
    await asyncio.gather(
        *(ask(request, commands.Acknowledge, id=a.id, false_alarm=false_alarm) for a in asked)
    )
    if silent and stranded:
        return f"{bed.name}: acknowledged here only. The bed cannot be reached: check the patient."
    return f"{bed.name}: {'alarm acknowledged' if waiting else 'that alarm was already answered'}."


async def acknowledge(request: UserRequest) -> str:
    return await _acknowledge(request, request.form(AcknowledgeForm).alerts.split())


async def mark(request: UserRequest) -> str:
    """Record whether a pain alarm was real, and acknowledge it if it still waits."""
    form, bed = request.form(MarkForm), request.bed

    def marked(key: str, moment: Now) -> list[StoredRow]:
        alert = bed.alerts.get(form.alert) or request.station.history.alert(bed.id, form.alert)
        if alert is None or alert.kind != "pain":
            raise HTTPException(404, f"{bed.name} has no such pain alarm.")
        entry = bed.entry(moment, form.verdict, request.user.name, key=key)
        entry.alert, entry.stay = alert.id, alert.stay
        alert.marked_false |= form.verdict == "false"
        return [alert, *entries.once(bed, entry, moment)]

    entry = await run_in_threadpool(entries.commit, request, marked)
    await _acknowledge(request, [form.alert], form.verdict == "false")
    return f"{bed.name}: {entry.title.lower()}."


async def command(request: UserRequest) -> str:
    form = request.form(CommandForm)
    if form.command in _CHANGES_OF_PATIENT:
        return await run_in_threadpool(_CHANGES_OF_PATIENT[form.command], request)
    if form.command not in _COMMANDS:
        raise InputError(f"A command is one of {', '.join(_COMMANDS | _CHANGES_OF_PATIENT)}.")
    entries.check_patient(request)
    fields: dict[str, Any] = {"request_id": entries.key_of(request)}
    longest_s = {"pause": commands.MAX_PAUSE_S, "care": commands.MAX_CARE_S}.get(form.command)
    if form.minutes and longest_s:
        if 60 * form.minutes > longest_s:
            raise InputError(f"That can last {longest_s // 60} minutes at most.")
        fields["seconds"] = 60 * form.minutes
    earlier = "" if await ask(request, _COMMANDS[form.command], **fields) else " at the first try"
    return f"{request.bed.name}: {COMMAND_WORDS[form.command]}{earlier}."


def remove(request: UserRequest) -> str:
    station, bed = request.station, request.bed
    if station.config.beds:
        raise InputError("This ward lists its beds: take it out of [beds] in the configuration.")
    if not bed.is_silent(now()):
        raise InputError(f"{bed.name} is still sending. Switch its device off first.")
    if any(alert.waiting for alert in bed.open_alerts()):
        raise InputError(f"{bed.name} has an unanswered alarm. Acknowledge it first.")
    station.remove(bed)
    return f"{bed.name} removed."
