"""No alarm is out of sight, and a tap or a key reaches only the bed that was meant."""

import pytest
from playwright.sync_api import expect

from tests.support.browsers import PHONE, SETTLE_MS, WALL, headline, tap_acknowledge, tile
from tests.support.puppets import numbered


def beds(count):
    return pytest.mark.parametrize("ward", [numbered(count)], indirect=True, ids=[str(count)])


def names(page):
    return page.locator(".tile .name")


def ring_in_order(page, puppets, *beds):
    for bed in beds:
        puppets.ring(bed)
        expect(headline(page, bed)).to_have_text("Pain alarm")


def answered(puppets):
    return [bed for bed, _ in puppets.obeyed]


def centre_of(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("ward", [numbered(n) for n in (12, 24, 40)], indirect=True, ids=len)
def test_the_beds_fit_a_wall_screen_in_their_natural_order_calm_or_all_ringing(
    ward, puppets, open_page
):
    page = open_page()
    expect(names(page)).to_have_text(list(ward.config.beds.values()))
    assert page.evaluate("document.documentElement.scrollHeight") <= WALL["height"]
    assert page.locator("body").inner_text().lower().count("validated") == 1
    for bed in ward.config.beds:
        puppets.show(bed, state="pain_signs")
        puppets.ring(bed, reason="brow lowered, eyes squeezed, heart rate +24 over baseline")
    expect(page.locator("#calling b")).to_have_text(f"{len(ward.config.beds)} to answer")
    assert page.evaluate("document.documentElement.scrollHeight") <= WALL["height"]


@beds(30)
def test_scrolled_down_a_new_alarm_is_named_on_screen_and_one_tap_away(puppets, open_page):
    page = open_page(size=PHONE)
    tile(page, "bed30").scroll_into_view_if_needed()
    puppets.ring("bed7")
    expect(page.locator("#calling li")).to_have_text("Bed 7: Pain alarm")
    expect(page.locator("#calling li")).to_be_in_viewport(ratio=1)
    expect(tile(page, "bed7")).not_to_be_in_viewport()
    page.locator("#calling").click()
    expect(tile(page, "bed7").get_by_role("button")).to_be_in_viewport(ratio=1)


@beds(6)
@pytest.mark.parametrize(("size", "gap_ms"), [(WALL, 800), (PHONE, 250), (PHONE, 1500)])
def test_a_second_tap_answers_and_opens_nothing(ward, puppets, open_page, size, gap_ms):
    page = open_page(size=size)
    ring_in_order(page, puppets, "bed4", "bed5", "bed6")
    place = centre_of(tile(page, "bed4").get_by_role("button"))
    tap_acknowledge(page, "bed4")
    page.wait_for_timeout(gap_ms)
    page.mouse.click(*place)
    expect(names(page)).to_have_text([f"Bed {number}" for number in (5, 6, 4, 1, 2, 3)])
    assert (answered(puppets), page.url) == (["bed4"], f"{ward.url}/")


@beds(3)
def test_a_tap_on_a_bed_that_another_screen_has_just_moved_does_nothing(puppets, open_page):
    page = open_page()
    first = puppets.ring("bed2")
    ring_in_order(page, puppets, "bed3")
    page.wait_for_timeout(SETTLE_MS)
    page.evaluate("() => { const stopped = performance.now(); performance.now = () => stopped }")
    puppets.change(first, "acknowledged", acknowledged=True, by="Kim")
    expect(names(page)).to_have_text(["Bed 3", "Bed 2", "Bed 1"])
    for control in ("button", "link"):
        tile(page, "bed3").get_by_role(control).click()
        expect(page.locator("#toast")).to_contain_text("just moved")
    assert not puppets.obeyed


@beds(3)
def test_tab_and_enter_answer_each_alarm_in_turn_and_a_second_enter_none(puppets, open_page):
    page = open_page()
    ring_in_order(page, puppets, "bed3", "bed2")
    for key in ("Tab", "Enter", "Enter"):
        page.keyboard.press(key)
    expect(names(page)).to_have_text(["Bed 2", "Bed 3", "Bed 1"])
    expect(tile(page, "bed2")).to_be_focused()
    assert answered(puppets) == ["bed3"]
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#calling")).to_have_text("No alarm is waiting")
    assert answered(puppets) == ["bed3", "bed2"]


@beds(40)
def test_a_failure_message_covers_no_bed_and_goes_by_itself(puppets, open_page):
    page = open_page()
    page.clock.install()
    puppets.ring("bed1")
    page.route("**/acknowledge", lambda route: route.fulfill(status=504, body="No answer."))
    tap_acknowledge(page, "bed1")
    expect(page.locator("#toast.failed")).to_contain_text("No answer.")
    last = page.locator(".tile").last.bounding_box()
    assert page.locator("#toast").bounding_box()["y"] >= last["y"] + last["height"] - 1
    page.clock.fast_forward(30_000)
    expect(page.locator("#toast")).to_be_hidden()


def test_a_bed_in_a_silent_study_says_so_and_asks_for_a_score(puppets, open_page):
    puppets.show("bed1", silent=True, state="pain_signs", score=0.9)
    page = open_page()
    expect(tile(page).locator(".study").first).to_have_text("Silent study: no pain alarms")
    expect(headline(page)).to_have_text("Score now")
    assert tile(page).locator(".trend .pain").count() == 0
