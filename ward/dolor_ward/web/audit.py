"""The audit page."""

import time
from typing import Annotated

from msgspec import Meta, Struct
from starlette.responses import Response

from dolor_ward.audit import audit_of
from dolor_ward.web.guard import UserRequest
from dolor_ward.words import natural_order


class AuditQuery(Struct):
    days: Annotated[int, Meta(ge=0, le=3650)] = 7


def audit_page(request: UserRequest) -> Response:
    station, days = request.station, request.form(AuditQuery).days
    with station.lock:
        beds = list(station.beds.values())
    station.catch_up(beds)
    audit = audit_of(station.database, time.time(), days)
    names = {bed.id: bed.name for bed in beds}
    by_bed = [(names.get(bed, bed), row) for bed, row in audit.beds.items()]
    return request.page(
        "audit.html",
        audit=audit,
        days=days,
        periods=sorted({1, 7, station.config.ward.retention_days, days}),
        by_model=[(model or "Not recorded", row) for model, row in sorted(audit.models.items())],
        by_bed=sorted(by_bed, key=lambda pair: natural_order(pair[0])),
    )
