"""The routes, each with the least role that may use it."""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from dolor.core.errors import InputError
from dolor_ward.accounts import Accounts
from dolor_ward.clocks import now
from dolor_ward.outages import Outages
from dolor_ward.outbound import pages as outbound_pages
from dolor_ward.outbound.service import Outbound
from dolor_ward.station import Station
from dolor_ward.storage.backups import Backups
from dolor_ward.web import actions, audit, entries, faces, health, outages, pages, people
from dolor_ward.web.guard import Guard, signed_in
from dolor_ward.web.live import Live
from dolor_ward.web.rendering import STATIC_FOLDER, STATIC_URL


def make_app(station: Station) -> Starlette:
    post = ["POST"]
    app = Starlette(
        routes=[
            Mount(STATIC_URL, StaticFiles(directory=STATIC_FOLDER)),
            Route("/sign-in", people.sign_in, methods=["GET", "POST"]),
            Route("/sign-out", people.sign_out, methods=post),
            Route("/health", health.health),
            Route("/metrics", health.metrics),
            Route("/", signed_in("viewer", pages.board)),
            Route("/live", signed_in("viewer", pages.live)),
            Route("/outage", signed_in("nurse", outages.answer_link), methods=post),
            Route("/audit", signed_in("nurse", audit.audit_page)),
            Route("/handover", signed_in("viewer", pages.handover)),
            Route("/beds/{bed}", signed_in("viewer", pages.bed_page)),
            Route("/beds/{bed}/history", signed_in("viewer", pages.bed_history)),
            Route("/beds/{bed}/stay", signed_in("nurse", pages.stay_page)),
            Route("/beds/{bed}/export", signed_in("nurse", pages.export)),
            Route("/beds/{bed}/acknowledge", signed_in("nurse", actions.acknowledge), methods=post),
            Route("/beds/{bed}/mark", signed_in("nurse", actions.mark), methods=post),
            Route("/beds/{bed}/command", signed_in("nurse", actions.command), methods=post),
            Route("/beds/{bed}/score", signed_in("nurse", entries.score), methods=post),
            Route("/beds/{bed}/note", signed_in("nurse", entries.note), methods=post),
            Route("/beds/{bed}/strike", signed_in("nurse", entries.strike), methods=post),
            Route("/beds/{bed}/recording", signed_in("nurse", entries.recording), methods=post),
            Route("/beds/{bed}/outage", signed_in("nurse", outages.answer_bed), methods=post),
            Route("/beds/{bed}/faces", signed_in("nurse", faces.view)),
            Route("/beds/{bed}/face", signed_in("nurse", faces.choose), methods=post),
            Route("/beds/{bed}/region", signed_in("nurse", faces.set_region), methods=post),
            Route("/beds/{bed}/remove", signed_in("admin", actions.remove), methods=post),
            Route("/users", signed_in("admin", people.users)),
            Route("/users", signed_in("admin", people.change_user), methods=post),
            *outbound_pages.ROUTES,
        ],
        middleware=[Middleware(Guard, tls=station.config.server.cert_file is not None)],
        exception_handlers={InputError: _refuse, sqlite3.Error: _report_storage_failure},
        lifespan=_lifespan,
    )
    app.state.station = station
    app.state.accounts = Accounts(station.database)
    app.state.outages = Outages(station, now())
    app.state.outbound = Outbound(station, app.state.outages)
    app.state.backups = Backups(station.database, station.config.ward)
    return app


@asynccontextmanager
async def _lifespan(app: Starlette) -> AsyncIterator[None]:
    app.state.live = Live(app.state)
    with app.state.station, app.state.outbound, app.state.backups:
        drawing = asyncio.create_task(app.state.live.run())
        yield
        drawing.cancel()
        await asyncio.wait([drawing])


def _refuse(request: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 400)


def _report_storage_failure(request: Request, error: Exception) -> Response:
    logging.getLogger(__name__).error("%s: %s", request.app.state.station.database.path, error)
    return PlainTextResponse(f"Not saved: the ward's storage is failing ({error}).", 503)
