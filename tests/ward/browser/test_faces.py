"""Choosing the patient's face and the bed region, by mouse, touch and keyboard."""

import pytest
from playwright.sync_api import expect

from dolor.core.records import FacePlace
from tests.support.browsers import PHONE, tile

FACES = (
    FacePlace(1, 0.5, 0.5, 0.2, "candidate", True),
    FacePlace(4, 0.8, 0.2, 0.1, "other", False),
)


@pytest.fixture
def page(puppets, open_page):
    puppets.report("bed1", faces=FACES, bed_region=(0, 0, 1, 1))
    puppets.show("bed1", face_unsettled=True)
    return open_page(size=PHONE, path="/beds/bed1", has_touch=True)


def last_command(page, puppets, words):
    expect(page.locator("#toast")).to_contain_text(words)
    page.locator("#toast").click()
    return puppets.obeyed[-1][1]


def test_a_face_is_drawn_where_it_is_and_chosen_by_touch_or_keyboard(page, puppets):
    expect(tile(page)).to_contain_text("Face unsettled")
    face = page.get_by_label("Face 4, top right, not the patient, out of view")
    face.tap()
    box, whole = face.bounding_box(), page.locator("#camera-view").bounding_box()
    assert (box["x"] + box["width"] / 2 - whole["x"]) / whole["width"] == pytest.approx(0.8, 0.02)
    assert not puppets.obeyed
    page.get_by_role("button", name="Face 4 is the patient's").tap()
    assert last_command(page, puppets, "face 4").face == 4

    face.focus()
    for key in ("ArrowLeft", "Tab", "Enter"):
        page.keyboard.press(key)
    assert last_command(page, puppets, "face 1").face == 1


def test_a_face_from_before_a_restart_cannot_be_chosen(ward, page, puppets):
    page.get_by_label("Face 1").wait_for()
    refusal = ward.client().post("/beds/bed1/face", data={"face": 1, "boot": "an earlier one"})
    assert "restarted" in refusal.text and not puppets.obeyed


def test_the_region_is_dragged_or_keyed_and_a_tiny_one_is_refused(page, puppets):
    def press(name):
        page.get_by_role("button", name=name).click()

    def drag(*corners):
        page.locator("#camera-view").scroll_into_view_if_needed()
        box = page.locator("#camera-view").bounding_box()
        for (x, y), act in zip(corners, (page.mouse.down, page.mouse.up), strict=True):
            page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
            act()

    press("Set the bed region")
    drag((0.5, 0.5), (0.52, 0.9))
    press("Save region")
    expect(page.locator("#toast")).to_contain_text("at least 10%")
    drag((0.7, 0.9), (0.2, 0.3))
    page.get_by_label("Top edge").press("Home")
    press("Save region")
    region = last_command(page, puppets, "region set").region
    assert region == pytest.approx((0.2, 0, 0.7, 0.9), abs=0.011)
    press("Set the bed region")
    press("As installed")
    assert last_command(page, puppets, "as it was installed").region is None
