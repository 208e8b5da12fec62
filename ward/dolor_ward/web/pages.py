"""The pages and downloads."""

from typing import Annotated, Any

from msgspec import Meta, Struct
from sse_starlette import EventSourceResponse
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from dolor.core.profiles import PROFILES
from dolor_ward import downloads
from dolor_ward.beds import BedState
from dolor_ward.clocks import now
from dolor_ward.rows import Stay
from dolor_ward.scales import SCALES
from dolor_ward.shift import Shift, shift_of
from dolor_ward.station import Station
from dolor_ward.tiles import tile_of
from dolor_ward.web.entries import MAX_NOTE_CHARACTERS
from dolor_ward.web.guard import UserRequest, session_token
from dolor_ward.words import natural_order

STALLED_PAGE_S = 30
BEDS_A_SHEET = 50  # of the handover, so that no request holds up the alarms for long


class HandoverQuery(Struct):
    sheet: Annotated[int, Meta(ge=1)] = 1


class ExportQuery(Struct):
    format: downloads.Format
    period: downloads.Period = "shift"
    stay: str | None = None


def board(request: UserRequest) -> Response:
    return request.page("board.html")


async def live(request: UserRequest) -> Response:
    state, token = request.http.app.state, session_token(request.http)
    events = state.live.events(request.fields.get("bed"), lambda: state.accounts.user_of(token))
    return EventSourceResponse(events, send_timeout=STALLED_PAGE_S)


def _shifts(station: Station, beds: list[BedState]) -> list[Shift]:
    station.catch_up(beds)
    end, hours = now().wall, station.config.ward.shift_hours
    return [shift_of(bed.stay, station.history, end, hours) for bed in beds]


def _bed_values(request: UserRequest) -> dict[str, Any]:
    bed = request.bed
    shift = _shifts(request.station, [bed])[0]
    stays = request.station.history.of_bed(Stay, bed.id)
    profile = shift.stay.profile or (bed.assessment.profile if bed.assessment else "adult")
    return {
        "bed": bed,
        "shift": shift,
        "earlier": [stay for stay in reversed(stays) if stay.id != shift.stay.id],
        "profiles": PROFILES,
        "usual_scale": bed.chart.last_score.scale
        if bed.chart.last_score
        else PROFILES[profile].scale,
    }


def bed_page(request: UserRequest) -> Response:
    return request.page(
        "bed.html",
        **_bed_values(request),
        scales=SCALES,
        max_note=MAX_NOTE_CHARACTERS,
        removable=not request.station.config.beds,
    )


def bed_history(request: UserRequest) -> Response:
    """The parts of a bed's page that static/bed.js keeps up to date."""
    return request.page("bed_parts.html", **_bed_values(request))


def stay_page(request: UserRequest) -> Response:
    station, bed = request.station, request.bed
    station.catch_up([bed])
    if (stay := station.history.stay(bed.id, request.fields.get("id", ""))) is None:
        raise HTTPException(404, f"No such stay is kept for {bed.name}.")
    return request.page("stay.html", bed=bed, shift=shift_of(stay, station.history, now().wall))


def handover(request: UserRequest) -> Response:
    station, settings = request.station, request.station.config.ward
    with station.lock:
        moment = now()
        every = sorted(station.beds.values(), key=lambda bed: natural_order(bed.name))
        starts = range(0, len(every) or 1, BEDS_A_SHEET)
        sheets = [every[start : start + BEDS_A_SHEET] for start in starts]
        number = min(request.form(HandoverQuery).sheet, len(sheets))
        tiles = [tile_of(bed, moment) for bed in sheets[number - 1]]
    beds = list(zip(tiles, _shifts(station, sheets[number - 1]), strict=True))
    when = {"now": moment.wall, "hours": settings.shift_hours}
    return request.page("handover.html", beds=beds, sheets=sheets, number=number, **when)


def export(request: UserRequest) -> Response:
    query, station, bed = request.form(ExportQuery), request.station, request.bed
    station.catch_up([bed])
    chosen = bed.id, query.format, query.period, query.stay
    chunks = downloads.export_chunks(station.history, station.config, *chosen)
    name, media_type = downloads.FILES[query.format]
    disposition = {"Content-Disposition": f'attachment; filename="{bed.id}-{name}"'}
    return StreamingResponse(chunks, headers=disposition, media_type=media_type)
