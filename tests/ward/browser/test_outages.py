"""A dead bed, a lost broker and a lost server are never quiet, and never look calm."""

import pytest
from playwright.sync_api import expect

from dolor_ward import outages
from tests.support.browsers import headline, listen, tap_acknowledge, tile
from tests.support.puppets import numbered

LOW_HZ, TECHNICAL_HZ = 523, 440


def wait_for_a_repeat(page):
    page.evaluate("window.hurry = true")
    page.wait_for_function(f"() => chimes.filter((hz) => hz === {TECHNICAL_HZ}).length > 1")


def stays_quiet(page):
    until = page.evaluate("(chimes.length = 0, performance.now() + 25000)")
    page.wait_for_function("until => performance.now() > until", arg=until)
    return page.evaluate("chimes") == []


def test_a_dead_bed_rings_on_every_screen_until_answered_and_again_if_it_dies_again(
    puppets, open_page
):
    wall, phone = open_page("viewer"), open_page()
    listen(wall)
    puppets.unplug("bed2")
    expect(wall.locator("#calling li")).to_have_text("Bed 2: Not monitored")
    wait_for_a_repeat(wall)
    tap_acknowledge(phone, "bed2", "outage")
    expect(tile(wall, "bed2")).to_contain_text("Acknowledged by nurse")
    assert stays_quiet(wall)
    puppets.show("bed2")
    puppets.unplug("bed2")
    wall.wait_for_function(f"() => chimes.includes({TECHNICAL_HZ})")
    phone.goto("/beds/bed2")
    expect(phone.locator("#log")).to_contain_text("Not monitored: acknowledged")


def test_a_lost_link_rings_until_answered_and_its_banner_stays(broker, puppets, open_page):
    page = open_page()
    listen(page)
    broker.stop()
    banner = page.locator("#problems")
    expect(banner).to_contain_text("NO LINK TO THE BEDS")
    expect(page.locator("#calling")).to_be_hidden()
    wait_for_a_repeat(page)
    banner.get_by_role("button").click()
    expect(banner.get_by_role("button")).to_be_hidden()
    assert stays_quiet(page)
    expect(banner).to_contain_text("NO LINK TO THE BEDS")
    broker.start()
    expect(banner).to_be_empty()


@pytest.mark.parametrize("ward", [numbered(13)], indirect=True, ids=["13"])
def test_a_burst_of_alarms_is_one_chime(ward, puppets, open_page):
    page = open_page()
    listen(page)
    page.evaluate("() => { const stopped = performance.now(); performance.now = () => stopped }")
    for count, bed in enumerate(ward.config.beds, 1):
        puppets.ring(bed)
        expect(page.locator("#calling b")).to_have_text(f"{count} to answer")
    assert page.evaluate("chimes") == [LOW_HZ]


def test_not_live_keeps_an_open_alarm_hides_calm_and_recovers_by_itself(
    ward, puppets, open_page, monkeypatch
):
    monkeypatch.setattr(outages, "RECONNECT_S", 3600)
    page = open_page()
    puppets.ring("bed2")
    expect(headline(page, "bed2")).to_have_text("Pain alarm")
    colour = tile(page, "bed2").evaluate("tile => getComputedStyle(tile).backgroundColor")
    ward.stop()
    try:
        expect(page.locator("#lost")).to_be_visible()
        assert page.title().startswith("NOT LIVE · (1) Alarm")
        assert tile(page).inner_text().split() == ["Bed", "1", "Not", "live"]
        expect(tile(page, "bed2").locator(".state:visible")).to_have_text(
            ["Pain alarm", "Not live"]
        )
        expect(tile(page, "bed2")).to_have_css("background-color", colour)
        expect(page.locator("#lost a:visible")).to_have_count(0)
        assert not page.evaluate("dispatchEvent(new Event('beforeunload', { cancelable: true }))")
    finally:
        ward.start()
    expect(page.locator("#lost")).to_be_hidden()
    puppets.show("bed1")
    expect(headline(page)).to_have_text("No signs")
