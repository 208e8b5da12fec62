"""The system's Chromium, driven by Playwright."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

from tests.support.broker import PATIENCE_S
from tests.support.wards import PASSWORD

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
WALL = {"width": 1920, "height": 1080}
PHONE = {"width": 360, "height": 740}


@contextmanager
def launched() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


def signed_in_page(browser: Browser, url: str, name: str = "nurse", size: dict = WALL) -> Page:
    """Each page has cookies of its own, as on another machine."""
    page = browser.new_page(base_url=url, viewport=size)
    page.set_default_timeout(1000 * PATIENCE_S)
    page.goto("/")
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.locator("#summary", has_text="Beds:").wait_for()
    return page
