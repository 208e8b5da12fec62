"""Consent can be withdrawn after the patient has gone."""

import shutil
from contextlib import closing

import pytest

from dolor.config import Config, RecordSettings
from dolor.core.commands import SetRecording
from dolor.replay.readers import stored
from dolor_ward.labels import withdrawn_at_bed
from dolor_ward.storage.repair import restore
from tests.support.sandbox import Sandbox


@pytest.fixture
def box(tmp_path):
    config = Config(record=RecordSettings(str(tmp_path / "kept")))
    with closing(Sandbox(tmp_path, config=config)) as sandbox:
        sandbox.play(calm=3)
        yield sandbox


def kept_stays(box):
    box.bed.close()
    return {stored.describe(part).stay for part in (box.folder / "kept").iterdir()}


def discharge(box):
    stay = box.state.stay.id
    box.post("command", command="discharge")
    box.play(calm=3)
    return stay


@pytest.mark.parametrize("is_linked", [True, False])
def test_withdrawing_for_an_earlier_patient_deletes_theirs_and_no_others(box, is_linked):
    other = discharge(box)
    box.new_card()  # which has an id of its own for the same stay
    box.play(calm=3)
    box.is_linked = is_linked
    stay = discharge(box)
    path = f"/beds/bed1/stay?id={stay}"
    assert "Withdraw consent" in box.page(path)
    assert "Withdraw consent" not in box.client("viewer").get(path).text
    for _ in range(2):
        box.post("recording", on="false", earlier=stay, key="the-same-tap").raise_for_status()
    assert ("has not heard yet" in box.page(path)) != is_linked
    box.stop_ward()
    box.start_ward()
    box.is_linked = True
    box.heartbeat()
    box.play(calm=3)
    assert "Withdraw consent" not in box.page(path) and not box.state.stays.orders
    assert box.page(path).count("Consent to recording withdrawn") == 1
    assert box.bed.status().recording and "Recording for research: on" in box.page()
    assert not [row for row in box.export("period=stay") if row["note"]]
    assert kept_stays(box) == {other, box.state.stay.id}


def test_a_patient_who_arrives_during_an_outage_can_refuse_before_the_bed_records_them(box):
    first = box.state.stay.id
    box.is_linked = False
    discharge(box)
    page = box.page()
    assert "Recording for research: not known yet" in page
    assert "Withdraw consent" in page and "Start recording" in page
    box.post("recording", on="false").raise_for_status()
    box.is_linked = True
    box.heartbeat()
    box.play(calm=3)
    assert box.bed.status().recording is False and "Recording for research: off" in box.page()
    assert kept_stays(box) == {first}


def back_up(box):
    box.stop_ward()
    shutil.copy(box.folder / "ward.db", box.folder / "backup.db")
    box.start_ward()
    box.play(calm=1)


def put_back(box, file_is_lost):
    box.stop_ward()
    if file_is_lost:
        (box.folder / "ward.db").write_text("no longer a database" * 50)
    restore(box.folder / "ward.db", box.folder / "backup.db")
    box.start_ward()


def test_after_a_restore_the_bed_tells_the_ward_again_who_withdrew(box):
    back_up(box)
    known, unknown, consenting = (discharge(box) for _ in range(3))
    recordings = {stay: stored.Description(bed="bed1", stay=stay) for stay in (unknown, consenting)}
    for stay in (known, unknown):
        box.post("recording", on="false", earlier=stay)
    put_back(box, file_is_lost=True)
    box.power_cycle()
    box.play(calm=1)
    history = box.station.history
    assert not history.stay("bed1", known).recording and box.state.stay.recording
    assert withdrawn_at_bed(history, recordings[unknown])
    assert not withdrawn_at_bed(history, recordings[consenting])


def test_a_restore_keeps_the_hospital_numbers_and_withdrawals_that_can_still_be_read(box):
    back_up(box)
    first = discharge(box)
    box.post("command", command="admit", hospital_number="H-2")
    box.is_linked = False  # so the bed cannot tell of it
    box.post("recording", on="false", earlier=first)
    put_back(box, file_is_lost=False)
    box.is_linked = True
    box.play(calm=3)
    assert box.state.stay.hospital_number == "H-2"
    assert not box.station.history.stay("bed1", first).recording
    assert kept_stays(box) == {box.state.stay.id}


def test_recording_cannot_be_started_for_someone_who_has_left(box):
    stay = discharge(box)
    box.post("recording", on="false")
    assert box.post("recording", on="true", earlier=stay).status_code == 400
    assert box.post("recording", on="false", earlier="nobody").status_code == 404
    box.bed.tell(SetRecording(by="Kim", on=True, stay=stay))
    assert box.bed.status().recording is False
    assert kept_stays(box) == {stay}
