"""Signing in and out, and the admin's list of users."""

import logging
import re
import sqlite3
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from dolor.core.errors import InputError
from dolor_ward.accounts import GUESS_WINDOW_S, ROLES, SESSION_S, Role, TooManyGuessesError
from dolor_ward.web.guard import UserRequest, cookie_name, read_form, session_token
from dolor_ward.web.rendering import render

log = logging.getLogger(__name__)
_OWN_PAGE = re.compile(r"(/[\w-]+)+(\?[\w=&%.+-]*)?", re.ASCII)  # never another site


class UserForm(Struct):
    action: Literal["add", "password", "role", "remove"]
    name: str
    role: Role = "viewer"
    shown_role: Role | None = None  # on the admin's page, which may be an old one
    password: str = ""


async def sign_in(request: Request) -> Response:
    asked = request.query_params.get("next", "")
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
    return welcome(request, token, asked if _OWN_PAGE.fullmatch(asked) else "/")


def welcome(request: Request, token: str, page: str = "/") -> Response:
    response = RedirectResponse(page, 303)
    secure = request.url.scheme == "https"
    response.set_cookie(
        cookie_name(request), token, max(SESSION_S.values()), secure=secure, httponly=True
    )
    return response


def sign_out(request: Request) -> Response:
    """It never refuses: whatever has become of the session, the screen must clear."""
    with suppress(sqlite3.Error):
        request.app.state.accounts.sign_out(session_token(request))
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(cookie_name(request))
    return response


def users(request: UserRequest) -> Response:
    return request.page("users.html", users=request.http.app.state.accounts.users(), roles=ROLES)


def change_user(request: UserRequest) -> str:
    form, accounts = request.form(UserForm), request.http.app.state.accounts
    is_self = form.name.lower() == request.user.name.lower()
    if form.action == "add":
        accounts.add(form.name, form.role, form.password)
    elif form.action == "password":
        accounts.set_password(form.name, form.password)
    elif form.action == "role" and form.role == form.shown_role:
        return "Nothing was changed."
    elif is_self:
        raise InputError("Only another admin can do that to you.")
    elif form.action == "remove":
        accounts.remove(form.name)
    elif (role := accounts.role_of(form.name)) != form.shown_role:
        raise InputError(
            f"{form.name}'s role is now {role}. Reload this page. Nothing was changed."
        )
    else:
        accounts.set_role(form.name, form.role)
    log.info("%s: %s user %s", request.user.name, form.action, form.name)
    return "Saved."
