"""The ward's page in real Chromium, with a real Mosquitto and real beds."""

import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from dolor.core.settings import AlarmSettings
from tests.support.broker import PATIENCE_S, wait_until
from tests.support.browsers import CHROMIUM, PHONE, WALL, launched, signed_in_page
from tests.support.wards import Agent, running_ward

BEDS = {"bed1": "Bed 1", "bed2": "Bed 2"}
NO_CAMERA = '[sensors]\nkind = "simulated"\n[alarms]\ntechnical_s = 2\n'
COUNT_TONES = """
    window.tones = 0;
    const start = OscillatorNode.prototype.start;
    OscillatorNode.prototype.start = function (at) { window.tones++; start.call(this, at); };
"""
expect.set_options(timeout=1000 * PATIENCE_S)


@pytest.fixture(scope="module")
def chromium():
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    with launched() as browser:
        yield browser


@pytest.fixture
def ward(request, tmp_path, broker):
    beds = getattr(request, "param", BEDS)
    with running_ward(tmp_path, broker.settings(), beds=beds) as running:
        yield running


@pytest.fixture
def start_bed(broker):
    with ExitStack() as stack:
        yield lambda bed, **more: stack.enter_context(Agent(broker.settings(), id=bed, **more))


@pytest.fixture
def open_page(chromium, ward):
    """Fails the test if a page throws, or asks any other server for anything."""
    pages, faults = [], []

    def opened(name="nurse", size=WALL, path="/"):
        page = signed_in_page(chromium, ward.url, name, size)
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


def tile(page, bed="bed1"):
    return page.locator(f"[data-bed={bed}]")


def headline(page, bed="bed1"):
    return tile(page, bed).locator(".state:visible")


def tap_acknowledge(page, bed):
    page.wait_for_timeout(600)  # a tap on a bed that has only just moved is ignored
    tile(page, bed).get_by_role("button", name="Acknowledge pain alarm").click()


def test_an_alarm_appears_and_sounds_and_one_tap_answers_it_everywhere(start_bed, open_page):
    start_bed("bed1")
    agent = start_bed("bed2", alarms=AlarmSettings(escalate_s=3600, remind_s=3600))
    phone, wall = open_page(size=PHONE), open_page("viewer")
    expect(wall.locator(".tile .name")).to_have_text(["Bed 1", "Bed 2"])
    wall.evaluate(f"() => {{ {COUNT_TONES} }}")
    wall.locator("footer").click()
    expect(wall.locator("#sound")).to_have_text("Test sound")

    agent.face = "pain"
    for page in (phone, wall):
        expect(headline(page, "bed2")).to_have_text("Pain alarm")
        expect(tile(page, "bed2")).to_contain_text("Brow lowered")
        expect(page.locator(".tile .name")).to_have_text(["Bed 2", "Bed 1"])
    assert wall.evaluate("tones") >= 2 and wall.title().startswith("(1) Alarm")
    expect(tile(wall, "bed2").get_by_role("button")).to_have_count(0)

    tap_acknowledge(phone, "bed2")
    expect(tile(wall, "bed2")).to_contain_text("Acknowledged by nurse. Assess with CPOT.")
    [alarm] = agent.bed.alarms
    assert (alarm.acknowledged, alarm.by) == (True, "nurse")
    agent.face = "calm"
    expect(wall.locator(".tile .name")).to_have_text(["Bed 1", "Bed 2"])
    wait_until(lambda: not agent.bed.alarms)


def test_the_device_service_is_answered_from_the_page(tmp_path, broker, open_page):
    settings = tmp_path / "bed.toml"
    settings.write_text(f'[device]\nstate_dir = "{tmp_path}"\n{NO_CAMERA}{broker.toml()}')
    heard, page = broker.subscribe(), open_page()
    with subprocess.Popen([sys.executable, "-m", "dolor", "run", "--config", settings]) as device:
        try:
            expect(headline(page)).to_have_text("Technical alarm")
            tile(page).get_by_role("button").press("Enter")
            assert heard.wait_for("alert", event="acknowledged")["by"] == "nurse"
            expect(headline(page)).not_to_have_text("Technical alarm")
        finally:
            device.kill()
    expect(headline(page)).to_have_text("Not monitored")
    expect(tile(page)).to_contain_text("connection lost")


def test_an_unanswered_alarm_turns_yellow_flashes_and_says_so(start_bed, open_page):
    start_bed("bed1", alarms=AlarmSettings(escalate_s=5)).face = "pain"
    page = open_page()
    expect(headline(page)).to_have_text("Pain alarm, overdue")
    period_s = tile(page).evaluate("tile => parseFloat(getComputedStyle(tile).animationDuration)")
    assert 0.4 <= 1 / period_s <= 0.8
    other = open_page(path="/beds/bed2")
    expect(other.locator("#elsewhere")).to_have_text("Another bed: Bed 1, pain alarm, overdue")


def test_a_lost_broker_or_server_never_looks_calm_and_the_page_recovers(
    broker, ward, start_bed, open_page
):
    start_bed("bed1")
    page = open_page()
    expect(headline(page)).to_contain_text("No signs")
    expect(headline(page, "bed2")).to_have_text("Not monitored")
    broker.stop()
    expect(page.locator("#problem")).to_contain_text("NO LINK TO THE BEDS")
    broker.start()
    expect(page.locator("#problem")).to_be_hidden()
    ward.stop()
    try:
        expect(page.locator("#lost")).to_be_visible()
        assert "No signs" not in tile(page).inner_text()
        assert page.title().startswith("NOT LIVE")
    finally:
        ward.start()
    expect(headline(page)).to_contain_text("No signs")
    expect(page.locator("#lost")).to_be_hidden()


def test_an_alarm_is_answered_by_keyboard_alone(start_bed, open_page):
    agent = start_bed("bed2")
    agent.face = "pain"
    page = open_page()
    expect(headline(page, "bed2")).to_contain_text("Pain alarm")
    for _ in range(8):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.ariaLabel") == "Acknowledge pain alarm, Bed 2":
            break
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_have_text("Bed 2: alarm acknowledged.")
    expect(tile(page, "bed2").get_by_role("link")).to_be_focused()
    assert agent.bed.alarms[0].acknowledged


def test_the_beds_page_offers_what_applies_and_each_control_reaches_the_bed(start_bed, open_page):
    agent = start_bed("bed1")
    page = open_page(size=PHONE, path="/beds/bed1")

    def press(name, gone=False):
        button = page.get_by_role("button", name=name, exact=True)
        button.click()
        if gone:
            expect(button).to_be_hidden()

    press("Confirm baseline", gone=True)
    expect(headline(page)).to_have_text("No signs")
    page.get_by_label("pause for").select_option("15")
    press("Pause", gone=True)
    assert agent.bed.status().pause_left_s > 120
    press("Resume", gone=True)
    press("Start care", gone=True)
    expect(headline(page)).to_contain_text("Care mode")
    press("End care", gone=True)

    agent.face = "pain"
    press("Mark false")
    expect(page.locator("#alarms")).to_contain_text("Alarm marked false by nurse")
    wait_until(lambda: agent.bed.alarms[0].false_alarm)

    page.get_by_label("Scale").select_option("BPS")
    total = page.get_by_label("Total", exact=True)
    total.fill("2")
    assert total.evaluate("input => input.validity.rangeUnderflow")
    total.fill("7")
    press("Save")
    expect(page.locator("#log")).to_contain_text("BPS 7 (trigger is 6)")
    expect(tile(page)).to_contain_text("reassess at")

    agent.face = "absent"
    press("Discharge")
    expect(page.locator("#log")).to_contain_text("Patient discharged")
    expect(page.locator("#log")).not_to_contain_text("BPS")
    assert not agent.bed.status().occupied


MARKUP = "<img src=x onerror=throw(1)><b>" + "W" * 30


@pytest.mark.parametrize("ward", [{"bed1": MARKUP}], indirect=True)
def test_names_and_notes_stay_text_and_no_page_overflows_a_phone(start_bed, open_page):
    start_bed("bed1", profile="neonate", gestational_age_weeks=28.5).face = "pain"
    page = open_page("admin", PHONE, "/beds/bed1")
    expect(tile(page)).to_contain_text("Unvalidated: neonate")
    page.get_by_label("Note").fill(MARKUP)
    page.get_by_role("button", name="Add note").click()
    expect(page.locator("#log")).to_contain_text(MARKUP)
    for path, words in {
        "/": MARKUP,
        "/beds/bed1": "gestational age 28.5 weeks",
        "/handover": "Unvalidated: neonate",
        "/users": "Add a user",
    }.items():
        page.goto(path)
        expect(page.locator("main")).to_contain_text(words)
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


@pytest.mark.parametrize("ward", [{f"bed{n}": f"Bed {n}" for n in range(1, 13)}], indirect=True)
def test_twelve_beds_fit_a_wall_screen_in_their_natural_order(open_page):
    page = open_page("viewer")
    expect(page.locator(".tile .name")).to_have_text([f"Bed {n}" for n in range(1, 13)])
    assert page.evaluate("document.documentElement.scrollHeight") <= WALL["height"]
