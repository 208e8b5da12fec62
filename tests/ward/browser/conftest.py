"""Real Chromium, a real Mosquitto and the real ward. Beds are real too, or puppets."""

from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect

from tests.support.broker import PATIENCE_S, require
from tests.support.browsers import CHROMIUM, WALL, launched, signed_in_page
from tests.support.puppets import Puppets, numbered
from tests.support.wards import ThreadedBed, running_ward

expect.set_options(timeout=1000 * PATIENCE_S)


@pytest.fixture(scope="module")
def chromium():
    require(CHROMIUM, "chromium")
    with launched() as browser:
        yield browser


@pytest.fixture
def ward(request, tmp_path, broker):
    beds = getattr(request, "param", numbered(2))
    with running_ward(tmp_path, broker.settings(), beds=beds) as running:
        yield running


@pytest.fixture
def start_bed(broker):
    with ExitStack() as stack:
        yield lambda bed, **more: stack.enter_context(
            ThreadedBed(broker.settings(), id=bed, **more)
        )


@pytest.fixture
def puppets(broker, ward):
    """One for each of the ward's beds, all calm."""
    with closing(Puppets(broker.settings())) as beds:
        beds.show(*ward.config.beds)
        yield beds


@pytest.fixture
def open_page(chromium, ward):
    """Fails the test if a page throws, or asks any other server for anything."""
    pages, faults = [], []

    def opened(name="nurse", size=WALL, path="/", **options):
        page = signed_in_page(chromium, ward.url, name, size, **options)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda got: got.url.startswith(ward.url) or faults.append(got.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(path)
        pages.append(page)
        return page

    yield opened
    for page in pages:
        page.close()
    assert not faults
