"""A bed's page in real Chromium: the stay, entries, and times and names."""

import pytest
from playwright.sync_api import expect

from tests.support.broker import wait_until
from tests.support.browsers import PHONE, headline, tap_acknowledge, tile
from tests.support.wards import ThreadedBed

BED = "/beds/bed1"


@pytest.fixture
def agent(start_bed, ward):
    running = start_bed("bed1")
    ward.wait_for("No signs")
    return running


@pytest.fixture
def page(open_page):
    return open_page(size=PHONE, path=BED)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name, says):
    button(page, name).click()
    expect(page.locator("#toast")).to_contain_text(says)


def score(page, total):
    page.get_by_label("Total", exact=True).fill(total)
    press(page, "Save", "saved")


def treat(page, note):
    page.get_by_label("Note").fill(note)
    press(page, "Treatment given", "Treatment given, saved")


def stored(ward, kind):
    return [entry for entry in ward.station.history.entries("bed1", 0) if entry.kind == kind]


def test_the_page_offers_what_applies_and_each_control_reaches_the_bed(agent, page):
    def press_until_gone(name):
        button(page, name).click()
        expect(button(page, name)).to_be_hidden()

    press_until_gone("Confirm baseline")
    page.get_by_label("pause for").select_option("15")
    press_until_gone("Pause")
    assert agent.bed.status().pause_left_s > 120
    press_until_gone("Resume")
    press_until_gone("Start care")
    expect(headline(page)).to_contain_text("Care mode")
    press_until_gone("End care")
    page.get_by_label("Scale").select_option("BPS")
    total = page.get_by_label("Total", exact=True)
    total.fill("2")
    assert total.evaluate("input => input.validity.rangeUnderflow")
    score(page, "07")
    expect(page.locator("#log")).to_contain_text("BPS 7 (trigger is 6)")


def test_what_is_entered_between_discharge_and_admit_is_the_new_patients(agent, page):
    log = page.locator("#log")
    treat(page, "first patient's morphine")
    press(page, "Discharge", "patient discharged")
    expect(log).not_to_contain_text("morphine")
    expect(log).not_to_contain_text("discharged")
    score(page, "5")
    treat(page, "paracetamol")
    page.locator("#admit-profile").select_option("dementia")
    page.locator("#admit-number").fill("H-1234")
    press(page, "Admit", "patient admitted")
    expect(page.locator("#patient")).to_contain_text("Patient · H-1234")
    expect(page.locator("#admit-number")).to_have_value("")
    expect(log).to_contain_text("paracetamol")
    expect(tile(page)).to_contain_text("reassess at")
    wait_until(lambda: agent.bed.status().profile == "dementia")

    page.goto("/handover")
    expect(page.locator(".handover").first).to_contain_text("CPOT 5")
    expect(page.locator("main")).not_to_contain_text("morphine")
    page.goto(BED)
    page.get_by_text("Stays in this bed").click()
    page.locator(".stays a").last.click()
    expect(log).to_contain_text("first patient's morphine")
    expect(log).to_contain_text("Patient discharged")
    with page.expect_download() as download:
        button(page, "CSV").click()
    exported = download.value.path().read_text()
    assert "morphine" in exported and "paracetamol" not in exported


def test_a_new_patient_inherits_no_alarm_no_care_mode_and_no_half_typed_note(
    agent, page, open_page
):
    agent.face = "pain"
    expect(headline(page)).to_contain_text("Pain alarm")
    press(page, "Start care", "care mode started")
    agent.face = "calm"
    page.get_by_label("Note").fill("about the last pat")
    press(open_page("admin", path=BED), "Admit", "patient admitted")
    expect(page.get_by_label("Note")).to_have_value("")
    expect(page.locator("#toast")).to_contain_text("The patient in this bed has changed")
    expect(page.locator("#alarms")).to_contain_text("None.")
    expect(button(page, "Start care")).to_be_visible()
    assert not agent.bed.alarms


def test_a_discharge_waits_for_a_device_that_is_off(tmp_path, broker, page):
    with ThreadedBed(broker.settings(), "pain", state_dir=tmp_path / "card"):
        expect(headline(page)).not_to_have_text("Not monitored")
    expect(tile(page)).to_contain_text("Device offline")
    press(page, "Discharge", "The bed has not heard yet")
    expect(page.locator("#patient")).to_contain_text("has not heard")
    treat(page, "for the next patient")
    with ThreadedBed(broker.settings(), "absent", state_dir=tmp_path / "card") as agent:
        expect(page.locator("#patient")).not_to_contain_text("has not heard")
        assert not agent.bed.status().occupied
        expect(page.locator("#log")).to_contain_text("for the next patient")


def test_a_wrong_entry_is_struck_out_and_prompts_nothing(agent, page):
    treat(page, "wrong bed")
    expect(tile(page)).to_contain_text("reassess at")
    page.get_by_text("Wrong?").click()
    page.get_by_label("Why").fill("meant for bed 2")
    score(page, "0")  # the list is redrawn under what was typed
    expect(page.locator("#log")).to_contain_text("CPOT 0")
    expect(tile(page)).to_contain_text("reassess at")
    press(page, "Strike out", "struck out by nurse")
    expect(page.locator("#log s")).to_contain_text("wrong bed")
    expect(tile(page)).not_to_contain_text("reassess at")
    page.goto("/handover")
    expect(page.locator("li:has(s)")).to_contain_text("meant for bed 2")


def test_a_double_tap_or_a_retry_stores_once(ward, agent, page):
    page.get_by_label("Note").fill("morphine 2 mg")
    page.get_by_label("Note").press("Enter")
    expect(page.locator("#toast")).to_contain_text("Not saved yet")
    page.route("**/note", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Treatment given", "may or may not be done")
    ward.station.beds["bed1"].last_entered = None  # so that it is no quick second tap
    press(page, "Treatment given", "already saved")
    assert [entry.note for entry in stored(ward, "treatment")] == ["morphine 2 mg"]

    page.get_by_label("Note").fill("ice")
    button(page, "Treatment given").dblclick(delay=150)
    expect(page.locator("#log")).to_contain_text("ice")
    agent.face = "pain"
    button(page, "Mark false").dblclick(delay=150)
    expect(page.locator("#alarms")).to_contain_text("Alarm marked false by nurse")
    wait_until(lambda: agent.bed.alarms[0].false_alarm and not agent.bed.outbox_size)
    counts = [len(stored(ward, kind)) for kind in ("treatment", "note", "false", "pain")]
    assert counts == [2, 0, 1, 0]


def test_each_answer_has_its_own_name_and_a_reminder_is_not_overdue(puppets, page, open_page):
    puppets.report("bed1")
    alarm = puppets.ring("bed1")
    puppets.change(alarm, "escalated", priority="medium")
    expect(headline(page)).to_have_text("Pain alarm, overdue")
    tap_acknowledge(page, "bed1")
    expect(tile(page)).to_contain_text("Acknowledged by nurse")
    puppets.change(alarm, "reminded", acknowledged=False, by=None, active=False)
    expect(headline(page)).to_have_text("Pain alarm, again")
    tap_acknowledge(open_page("admin"), "bed1")
    expect(tile(page)).to_contain_text("Acknowledged by admin. Assess with CPOT.")
    puppets.change(alarm, "cleared")
    expect(page.locator("#alarms")).to_contain_text("Cleared")
    expect(page.locator("#alarms")).to_contain_text("Acknowledged by nurse after")
    expect(page.locator("#alarms")).to_contain_text("Again by admin")
    expect(tile(page)).to_contain_text("Acknowledged by admin. Assess with CPOT.")


def test_a_silent_study_says_so_and_asks_for_scores(puppets, page):
    silent = {"silent": True, "state": "cannot_assess", "score": None, "reason": "silent study"}
    puppets.show("bed1", **silent)
    expect(page.locator("#silent-study")).to_contain_text("SILENT STUDY: no pain alarms")
    expect(tile(page)).to_contain_text("The study's regular score")
    for care_left_s, prompt in ((60, "During the procedure"), (0, "After the procedure")):
        score(page, str(care_left_s // 60))
        expect(headline(page)).to_have_text("Result hidden")
        puppets.show("bed1", **silent, care_left_s=care_left_s)
        expect(tile(page)).to_contain_text(prompt)


def test_withdrawn_consent_reaches_a_bed_that_was_off(puppets, page):
    puppets.report("bed1", recording=True)
    expect(page.locator("#recording")).to_contain_text("Recording for research: on")
    puppets.unplug("bed1")
    expect(headline(page)).to_have_text("Not monitored")
    press(page, "Withdraw consent", "The bed has not heard yet")
    expect(page.locator("#recording")).to_contain_text("Recording for research: off")
    assert not puppets.obeyed
    puppets.report("bed1", recording=True)
    _, order = wait_until(lambda: puppets.obeyed)[0]
    assert (order.name, order.on, order.by) == ("set_recording", False, "nurse")
    puppets.report("bed1", recording=False)
    expect(page.locator("#recording")).not_to_contain_text("has not heard")
