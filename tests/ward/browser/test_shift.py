"""A nurse's shift in real Chromium, by the words that the nurses' manual puts in bold."""

import re
from pathlib import Path

from playwright.sync_api import expect

import dolor_ward
from tests.support.broker import wait_until
from tests.support.browsers import PHONE, headline, listen, tap_acknowledge

MANUAL = (Path(__file__).parents[3] / "docs" / "nurse.md").read_text("utf-8")
BOLD = {words for words in re.findall(r"\*\*(.+?)\*\*", MANUAL) if not words.endswith(".")}


def test_every_word_in_bold_is_one_that_the_ward_shows():
    files = Path(dolor_ward.__file__).parent.rglob("*")
    source = "\n".join(f.read_text("utf-8") for f in files if f.suffix in (".py", ".html", ".js"))
    parts = {part for words in BOLD for part in words.split(", ")}
    assert {part for part in parts if part not in source} == set()


def test_a_shift_as_the_manual_tells_it(start_bed, open_page):
    def press(name, then):
        assert name in BOLD
        page.get_by_role("button", name=name, exact=True).first.click()
        expect(page.locator("#toast")).to_contain_text(then)

    agent, page = start_bed("bed1"), open_page(size=PHONE)
    listen(page)
    page.get_by_role("link", name="Bed 1").first.click()
    press("Admit", "admitted")
    expect(headline(page)).to_have_text("No signs")
    press("Confirm baseline", "baseline")
    wait_until(lambda: agent.bed.status().baseline == "confirmed")

    agent.face = "pain"
    expect(headline(page)).to_have_text("Pain alarm")
    tap_acknowledge(page, "bed1")
    press("Was pain", "pain")
    page.get_by_label("Total", exact=True).fill("6")
    press("Save", "saved")
    page.get_by_label("Note").fill("morphine")
    press("Treatment given", "Treatment given")
    agent.face = "calm"
    press("Start care", "care mode")
    expect(headline(page)).to_contain_text("Care mode")

    page.get_by_role("link", name="Handover").click()
    for words in "CPOT 6", "morphine":
        expect(page.locator(".handover").first).to_contain_text(words)
    page.go_back()
    press("Discharge", "discharged")
    expect(page.locator("#log")).not_to_contain_text("morphine")
