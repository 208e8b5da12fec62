"""Who may ask for what, over HTTP."""

import re

import pytest
from click.testing import CliRunner
from starlette.routing import Route

from dolor.cli import main
from dolor.demo.ward import run_ward_demo
from dolor_ward.web.app import make_app
from tests.support.broker import free_port
from tests.support.wards import PASSWORD, running_ward

OPEN_TO_ALL = ("/sign-in", "/sign-out", "/health", "/metrics")
RIGHT = {"name": "nurse", "password": PASSWORD}


@pytest.fixture
def ward(tmp_path, broker):
    with running_ward(tmp_path, broker.settings(), beds={"bed1": "Bed 1"}) as running:
        yield running


def test_every_route_needs_a_session_a_token_and_its_role(ward):
    stranger, viewer, nurse = ward.client(None), ward.client("viewer"), ward.client()
    routes = [r for r in make_app(ward.station).routes if isinstance(r, Route)]
    for route in (route for route in routes if route.path not in OPEN_TO_ALL):
        path = re.sub(r"\{.*?\}", "bed1", route.path)
        if "POST" not in route.methods:
            assert stranger.get(path).headers["location"].startswith("/sign-in")
            continue
        assert stranger.post(path).status_code == 401
        assert nurse.post(path, headers={"X-Form-Token": "guess"}).status_code == 403
        assert nurse.post(path, headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
        assert viewer.post(path).status_code == 403
    assert viewer.get("/beds/bed1/export?format=csv").status_code == 403
    assert nurse.get("/users").status_code == nurse.post("/beds/bed1/remove").status_code == 403
    assert nurse.get("/", headers={"Host": "ward.invalid"}).status_code == 403
    assert nurse.post("/sign-out", headers={"Origin": "null"}).status_code == 403
    assert nurse.get("/beds/none").status_code == 404


def test_signing_in_refuses_other_sites_huge_forms_and_guessing(ward):
    client = ward.client(None)
    assert client.post("/sign-in", data=RIGHT, headers={"Origin": "null"}).status_code == 403
    assert client.post("/sign-in", data={"name": "x" * 70_000}).status_code == 413
    cookie = client.post("/sign-in", data=RIGHT).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie
    codes = [client.post("/sign-in", data={"name": "nurse"}).status_code for _ in range(6)]
    assert codes == [401] * 5 + [429]


def test_signing_in_leads_to_the_page_that_was_asked_for_and_never_off_the_ward(ward):
    client = ward.client(None)
    form = client.get("/audit?days=30").headers["location"]
    assert client.post(form, data=RIGHT).headers["location"] == "/audit?days=30"
    for asked in ("//ward.invalid", "/\\ward.invalid", "https://ward.invalid/", "/users\n"):
        assert (
            client.post("/sign-in", params={"next": asked}, data=RIGHT).headers["location"] == "/"
        )


def test_the_demo_ends_by_itself_and_has_no_fixed_password(capsys):
    passwords = set()
    for _ in range(2):
        run_ward_demo(seconds=2, port=free_port(), beds=2, open_browser=False)
        passwords.add(re.search(r"password (\S+)\.", capsys.readouterr().out)[1])
    assert len(passwords) == 2


def test_the_demo_takes_a_port_and_says_if_it_is_in_use(ward):
    port = str(ward.config.server.port)
    result = CliRunner().invoke(main, ["demo", "--ward", "--port", port])
    assert result.exit_code == 2 and f"{port}: cannot listen" in result.stderr
    assert "needs --ward" in CliRunner().invoke(main, ["demo", "--port", port]).stderr
