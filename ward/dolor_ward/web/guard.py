"""Who may do what. Whatever tells of a patient or changes anything goes through `signed_in`."""

import inspect
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dolor.core.errors import InputError
from dolor.protocol.settings import is_loopback
from dolor_ward.accounts import Role, User
from dolor_ward.beds import BedState
from dolor_ward.station import Station
from dolor_ward.web.rendering import STATIC_URL, render

MAX_FORM_BYTES = 64 * 1024
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # the back button must not show an old, calm ward
}
_KEPT = {"Cache-Control": "max-age=31536000, immutable"}
FormT = TypeVar("FormT", bound=msgspec.Struct)


class Guard:
    """Refuses requests that another site made the browser send, and sets protective headers."""

    def __init__(self, app: ASGIApp, tls: bool) -> None:
        self._app = app
        self._tls = tls

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                kept = message["status"] == 200 and scope["path"].startswith(f"{STATIC_URL}/")
                MutableHeaders(scope=message).update(_HEADERS | _KEPT if kept else _HEADERS)
            await send(message)

        app = self._app
        if scope["type"] == "http" and (refusal := self._refusal(HTTPConnection(scope))):
            app = PlainTextResponse(refusal, 403)
        await app(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> str | None:
        host = request.headers.get("host", "")
        # With TLS the certificate vouches for the name. Without, any name could be pointed here.
        if not (self._tls or _names_this_machine(host)):
            return "Without TLS, the ward answers only to localhost."
        origin = request.headers.get("origin")
        if origin not in (None, f"{'https' if self._tls else 'http'}://{host}"):
            return "Refused: this request came from another site."
        return None


def _names_this_machine(host: str) -> bool:
    name = host.rpartition("]")[0].lstrip("[") or host.partition(":")[0]
    return is_loopback(name)


@dataclass(frozen=True, slots=True)
class UserRequest:
    """A request by someone who is signed in."""

    http: Request
    user: User
    station: Station
    fields: dict[str, str]  # of the form, or else the query

    @property
    def bed(self) -> BedState:
        if (bed := self.station.beds.get(self.http.path_params["bed"])) is None:
            raise HTTPException(404, "There is no such bed on this ward.")
        return bed

    def form(self, kind: type[FormT]) -> FormT:
        try:
            return msgspec.convert(self.fields, kind, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"Not accepted: {str(error)[:200]}") from None

    def page(self, template: str, **values: Any) -> Response:
        return render(self.http, template, user=self.user, **values)


def cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, and a machine may serve several wards."""
    return f"dolor-{request.app.state.station.config.server.port}"


def session_token(request: Request) -> str:
    return request.cookies.get(cookie_name(request), "")


async def read_form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_FORM_BYTES:
            raise HTTPException(413, f"A form is at most {MAX_FORM_BYTES // 1024} KiB.")
    return dict(parse_qsl(body.decode(errors="replace")))


def signed_in(
    role: Role, handler: Callable[[UserRequest], Any]
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        user = request.app.state.accounts.user_of(session_token(request))
        posting = request.method == "POST"
        if user is None and not posting:
            asked = f"{request.url.path}?{request.url.query}".removesuffix("?")
            query = "" if asked == "/" else f"?{urlencode({'next': asked}, safe='/')}"
            return RedirectResponse(f"/sign-in{query}", 303)
        if user is None:
            raise HTTPException(401, "You have been signed out. Nothing was changed.")
        token = request.headers.get("x-form-token", "")
        if posting and not secrets.compare_digest(token.encode(), user.form_token.encode()):
            raise HTTPException(403, "This page is out of date: reload it. Nothing was changed.")
        if not user.has_role(role):
            raise HTTPException(403, f"This takes the {role} role.")
        fields = await read_form(request) if posting else dict(request.query_params)
        checked = UserRequest(request, user, request.app.state.station, fields)
        if inspect.iscoroutinefunction(handler):
            result = await handler(checked)
        else:
            result = await run_in_threadpool(handler, checked)
        return PlainTextResponse(result) if isinstance(result, str) else result

    return endpoint
