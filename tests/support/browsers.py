"""The system's Chromium, driven by Playwright."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from tests.support.broker import PATIENCE_S
from tests.support.wards import PASSWORD

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
WALL = {"width": 1920, "height": 1080}
PHONE = {"width": 360, "height": 740}
SETTLE_MS = 1200  # a tap on a bed that has only just moved is ignored
# Notes the pitch of each chime. With `hurry` set, seven seconds pass with each update.
_LISTEN = """() => {
    window.chimes = [];
    let skewMs = 0;
    const { start } = OscillatorNode.prototype, now = performance.now.bind(performance);
    const { parse } = JSON;
    OscillatorNode.prototype.start = function (at) {
        if (at - this.context.currentTime < 0.15) chimes.push(this.frequency.value);
        start.call(this, at);
    };
    performance.now = () => now() + skewMs;
    JSON.parse = (text) => (window.hurry && (skewMs += 7000), parse(text));
}"""


@contextmanager
def launched() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


def signed_in_page(
    browser: Browser, url: str, name: str = "nurse", size: dict = WALL, **options
) -> Page:
    """Each page has cookies of its own, as on another machine."""
    page = browser.new_page(base_url=url, viewport=size, **options)
    page.set_default_timeout(1000 * PATIENCE_S)
    page.goto("/")
    sign_in(page, name)
    page.locator("#summary", has_text="Beds:").wait_for()
    return page


def sign_in(page: Page, name: str = "nurse") -> None:
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")


def listen(page: Page) -> None:
    """Turn the sound on, and note each chime in the page's `chimes`."""
    page.evaluate(_LISTEN)
    page.locator("#clock").click()
    expect(page.locator("#sound")).to_have_text("Test sound")


def tile(page: Page, bed: str = "bed1") -> Locator:
    return page.locator(f"[data-bed={bed}]")


def headline(page: Page, bed: str = "bed1") -> Locator:
    return tile(page, bed).locator(".state:visible").first


def tap_acknowledge(page: Page, bed: str, kind: str = "pain") -> None:
    """Tap as a nurse would: again, if the page says that the beds had just moved."""
    button = tile(page, bed).get_by_role("button", name=f"Acknowledge {kind} alarm")
    button.wait_for()
    while True:
        page.wait_for_timeout(SETTLE_MS)
        button.click()
        if "just moved" not in page.locator("#toast").inner_text():
            return
        page.locator("#toast").click()
