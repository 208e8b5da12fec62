"""Consent can be withdrawn after the patient has gone."""

from contextlib import closing

import pytest

from dolor.config import Config, RecordSettings
from dolor.core.commands import SetRecording
from dolor.replay.readers import stored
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


def test_recording_cannot_be_started_for_someone_who_has_left(box):
    stay = discharge(box)
    box.post("recording", on="false")
    assert box.post("recording", on="true", earlier=stay).status_code == 400
    assert box.post("recording", on="false", earlier="nobody").status_code == 404
    box.bed.tell(SetRecording(by="Kim", on=True, stay=stay))
    assert box.bed.status().recording is False
    assert kept_stays(box) == {stay}
