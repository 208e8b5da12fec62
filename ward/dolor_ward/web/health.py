"""For whatever watches the ward: /health and /metrics. Neither names a bed or a person."""

import ipaddress
import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.datastructures import State
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from dolor_ward.tiles import PLACES

STALLED_S = 5  # as long as a page waits before it says NOT LIVE


def _failing(parts: State) -> list[str]:
    stalled = ["board"] if time.monotonic() - parts.live.drawn_steady > STALLED_S else []
    return sorted({*stalled, *(p.name for p in parts.live.problems if p.is_grave)})


async def health(request: Request) -> Response:
    parts = request.app.state
    failing = _failing(parts)
    warnings = sorted({problem.name for problem in parts.live.problems if not problem.is_grave})
    content = {"ok": not failing, "failing": failing, "warnings": warnings}
    return JSONResponse(content, 503 if failing else 200)


async def metrics(request: Request) -> Response:
    """On a small ward a count tells of a patient, so only listed addresses may ask."""
    allowed = map(ipaddress.ip_network, request.app.state.station.config.server.metrics_from)
    address = ipaddress.ip_address(request.client.host) if request.client else None
    if not any(address and address in network for network in allowed):
        raise HTTPException(403, "This address is not in [server] metrics_from.")
    registry = CollectorRegistry(auto_describe=False)
    registry.register(_WardCollector(request.app.state))
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


class _WardCollector(Collector):
    def __init__(self, parts: State) -> None:
        self._parts = parts

    def collect(self) -> Iterator[Metric]:
        parts, station = self._parts, self._parts.station
        tiles = parts.live.tiles.values()
        places = Counter(tile.place for tile in tiles)
        kinds = Counter(row.kind for tile in tiles for row in tile.alarms for _ in row.ids)
        with station.lock:
            alerts = (alert for bed in station.beds.values() for alert in bed.alerts.values())
            since = min((alert.waiting_since for alert in alerts if alert.waiting), default=None)
        for name, meaning, value in (
            ("healthy", "1 while /health passes.", not _failing(parts)),
            ("broker_up", "1 while linked to the broker.", not station.broker_fault),
            ("screens", "Pages that are being kept live.", parts.live.screens),
            (
                "longest_wait_seconds",
                "Of an unanswered alarm.",
                time.time() - since if since else 0,
            ),
            ("database_bytes", "The size of its file.", station.database.path.stat().st_size),
            ("backup_time_seconds", "The newest, or 0.", parts.backups.newest_time() or 0),
        ):
            yield GaugeMetricFamily(f"dolor_ward_{name}", meaning, value)
        yield _by("place", "beds", "By place on the board.", {p: places[p] for p in PLACES})
        waiting = {kind: kinds[kind] for kind in ("pain", "technical", "outage")}
        yield _by("kind", "unanswered_alarms", "Alarms that wait for a nurse.", waiting)
        unsent = Counter[str]()
        for report in parts.outbound.reports():  # by kind, as a notifier's id comes from its secret
            unsent[report.id.partition("-")[0]] += report.waiting
        yield _by("receiver", "outbound_waiting", "Messages not yet delivered.", unsent)


def _by(label: str, name: str, meaning: str, values: dict[str, int]) -> Metric:
    family = GaugeMetricFamily(f"dolor_ward_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
