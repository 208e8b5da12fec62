"""The notifications page: nurses take beds, everyone sees the receivers, an admin tests them."""

import logging
from typing import Annotated

from msgspec import Meta, Struct
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route

from dolor.core.errors import InputError
from dolor_ward.clocks import now
from dolor_ward.outbound.courier import UndeliveredError
from dolor_ward.outbound.rota import nurses_by_bed, take_beds
from dolor_ward.outbound.service import Outbound
from dolor_ward.web.guard import UserRequest, signed_in
from dolor_ward.words import natural_order, sentence, when

log = logging.getLogger(__name__)

_BED_FIELD = "bed:"  # a field for each ticked bed


class ShiftForm(Struct):
    hours: Annotated[int, Meta(ge=0, le=24)]  # 0 hands every bed back


class ReceiverForm(Struct):
    receiver: str


def _outbound(request: UserRequest) -> Outbound:
    return request.http.app.state.outbound


def _own_addresses(request: UserRequest) -> set[str]:
    name, ids = request.user.name.lower(), _outbound(request).receiver_ids
    return {ids[tier.url] for tier in request.station.config.notify if tier.nurse.lower() == name}


def overview(request: UserRequest) -> Response:
    station, outbound = request.station, _outbound(request)
    with station.lock:
        beds = sorted(station.beds.values(), key=lambda bed: natural_order(bed.name))
    nurses = nurses_by_bed(station.database, now().wall)
    tiers: dict[str, list] = {}
    for tier in station.config.notify:
        tiers.setdefault(outbound.receiver_ids[tier.url], []).append(tier)
    return request.page(
        "notifications.html",
        beds=beds,
        nurses=nurses,
        ends=max((taken.get(request.user.name, 0) for taken in nurses.values()), default=0),
        has_rota=any(tier.nurse for tier in station.config.notify),
        own=_own_addresses(request),
        hours=station.config.ward.shift_hours,
        reports=outbound.reports(),
        tiers=tiers,
    )


def take(request: UserRequest) -> str:
    hours, station = request.form(ShiftForm).hours, request.station
    beds = [bed for bed in list(station.beds) if hours and f"{_BED_FIELD}{bed}" in request.fields]
    if beds and not _own_addresses(request):
        raise InputError("No address is set for you, so you would be told nothing. Ask an admin.")
    ends = now().wall + 3600 * hours
    take_beds(station.database, request.user.name, beds, ends)
    return f"Beds taken: {len(beds)}, until {when(ends)}." if beds else "You have no beds."


def send_test(request: UserRequest) -> str:
    receiver, outbound = request.form(ReceiverForm).receiver, _outbound(request)
    names = {report.id: sentence(report.name) for report in outbound.reports()}
    if receiver not in names:
        raise HTTPException(404, "There is no such receiver. Reload the page.")
    if not (request.user.has_role("admin") or receiver in _own_addresses(request)):
        raise HTTPException(403, "This takes the admin role.")
    try:
        return f"{names[receiver]}: {outbound.test(receiver)}."
    except UndeliveredError as error:
        raise HTTPException(502, f"{names[receiver]}: the test failed: {error}.") from None


def discard(request: UserRequest) -> str:
    receiver = request.form(ReceiverForm).receiver
    if count := _outbound(request).outbox.discard_refused(receiver):
        log.warning("%s discarded %d messages that %s refused", request.user.name, count, receiver)
    return f"Discarded: {count}."


ROUTES = [
    Route("/notifications", signed_in("viewer", overview)),
    Route("/notifications/beds", signed_in("nurse", take), methods=["POST"]),
    Route("/notifications/test", signed_in("nurse", send_test), methods=["POST"]),
    Route("/notifications/discard", signed_in("admin", discard), methods=["POST"]),
]
