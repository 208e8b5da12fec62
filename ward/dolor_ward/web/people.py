"""Signing in and out, and the admin's list of users."""

import logging
from typing import Literal

from msgspec import Struct
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

from dolor.core.errors import InputError
from dolor_ward.accounts import GUESS_WINDOW_S, ROLES, SESSION_S, Role, TooManyGuessesError
from dolor_ward.web.guard import Visit, cookie_name, read_form, render, session_token

log = logging.getLogger(__name__)


class UserForm(Struct):
    action: Literal["add", "change", "remove"]
    name: str
    role: Role = "viewer"
    password: str = ""


async def sign_in(request: Request) -> Response:
    if request.method != "POST":
        return render(request, "sign_in.html")
    form = await read_form(request)
    address = request.client.host if request.client else ""
    attempt = form.get("name", ""), form.get("password", ""), address
    try:
        token = await run_in_threadpool(request.app.state.accounts.sign_in, *attempt)
    except TooManyGuessesError:
        refusal = f"Too many wrong passwords. Try again in {GUESS_WINDOW_S // 60} minutes."
        return render(request, "sign_in.html", 429, refusal=refusal)
    if token is None:
        log.warning("a sign-in from %s failed", address)  # not the name: it may be a password
        return render(request, "sign_in.html", 401, refusal="Wrong name or password.")
    return welcome(request, token)


def welcome(request: Request, token: str) -> Response:
    response = RedirectResponse("/", 303)
    secure = request.url.scheme == "https"
    response.set_cookie(
        cookie_name(request), token, max(SESSION_S.values()), secure=secure, httponly=True
    )
    return response


def sign_out(visit: Visit) -> Response:
    visit.request.app.state.accounts.sign_out(session_token(visit.request))
    response = PlainTextResponse("Signed out.")
    response.delete_cookie(cookie_name(visit.request))
    return response


def users(visit: Visit) -> Response:
    return visit.page("users.html", users=visit.request.app.state.accounts.users(), roles=ROLES)


def change_user(visit: Visit) -> str:
    form, accounts = visit.form(UserForm), visit.request.app.state.accounts
    is_self = form.name.lower() == visit.user.name.lower()
    if form.action == "add":
        accounts.add(form.name, form.role, form.password)
    elif is_self and (form.action == "remove" or form.role != "admin"):
        raise InputError("Only another admin can do that to you.")
    elif form.action == "remove":
        accounts.remove(form.name)
    else:
        if form.password:
            accounts.set_password(form.name, form.password)
        accounts.set_role(form.name, form.role)
    log.info("%s: %s user %s", visit.user.name, form.action, form.name)
    return "Saved."
