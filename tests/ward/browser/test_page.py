"""The ward's page in real Chromium, with a real Mosquitto and real beds."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from dolor.core.settings import AlarmSettings
from tests.support.broker import wait_until
from tests.support.browsers import PHONE, headline, listen, tap_acknowledge, tile

NO_CAMERA = '[sensors]\nkind = "simulated"\n[alarms]\ntechnical_s = 2\n'


def test_an_alarm_appears_and_sounds_and_one_tap_answers_it_everywhere(start_bed, open_page):
    start_bed("bed1")
    agent = start_bed("bed2", alarms=AlarmSettings(escalate_s=3600, remind_s=3600))
    phone, wall = open_page(size=PHONE), open_page("viewer")
    expect(wall.locator(".tile .name")).to_have_text(["Bed 1", "Bed 2"])
    listen(wall)

    agent.face = "pain"
    for page in (phone, wall):
        expect(headline(page, "bed2")).to_have_text("Pain alarm")
        expect(tile(page, "bed2")).to_contain_text("Brow lowered")
        expect(page.locator(".tile .name")).to_have_text(["Bed 2", "Bed 1"])
    wall.wait_for_function("() => chimes.length")
    assert wall.title().startswith("(1) Alarm")
    expect(tile(wall, "bed2").get_by_role("button")).to_have_count(0)

    tap_acknowledge(phone, "bed2")
    expect(tile(wall, "bed2")).to_contain_text("Acknowledged by nurse. Assess with CPOT.")
    [alarm] = agent.bed.alarms
    assert (alarm.acknowledged, alarm.by) == (True, "nurse")
    agent.face = "calm"
    wait_until(lambda: not agent.bed.alarms)
    expect(headline(wall, "bed2")).to_contain_text("Assess now")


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
    expect(other.locator("#calling li")).to_have_text("Bed 1: Pain alarm, overdue")
    other.locator("#calling").click()
    expect(headline(other)).to_have_text("Pain alarm, overdue")


MARKUP = "<img src=x onerror=throw(1)><b>" + "W" * 30


@pytest.mark.parametrize("ward", [{"bed1": MARKUP}], indirect=True)
def test_names_and_notes_stay_text_and_no_page_overflows_a_phone(start_bed, open_page):
    start_bed("bed1", profile="neonate", gestational_age_weeks=28.5).face = "pain"
    page = open_page("admin", PHONE, "/beds/bed1")
    expect(tile(page)).to_contain_text("Model not meant for: neonate")
    page.get_by_label("Note").fill(MARKUP)
    page.get_by_role("button", name="Add note").click()
    expect(page.locator("#log")).to_contain_text(MARKUP)
    for path, words in {
        "/": MARKUP,
        "/beds/bed1": "gestational age 28.5 weeks",
        "/handover": "Model not meant for: neonate",
        "/audit": MARKUP,
        "/users": "Add a user",
    }.items():
        page.goto(path)
        expect(page.locator("main")).to_contain_text(words)
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
