import shutil

import pytest

from dolor.replay.readers.stored import read_duration_s
from dolor_tools.data.importers import load_dataset
from dolor_ward.rows import Entry, withdrawal_key
from tests.support.studies import RecordedWard
from tests.support.training_data import tools
from tests.support.updating import run


@pytest.fixture
def study(tmp_path):
    study = RecordedWard(tmp_path)
    study.admit("bed1")
    study.record("bed1", ["calm"] * 600)
    return study


def spans(folder, label):
    return [(row.start_s, row.end_s) for row in load_dataset(folder).rows if row.label == label]


def test_scores_line_up_whatever_the_beds_clock_said_and_struck_ones_are_left_out(study):
    study.record("bed1", ["calm"] * 300, from_s=600)
    study.score("bed1", {100: 0, 620: 5})
    study.score("bed1", {300: 8}, struck=study.zero + 400)
    assert study.gather()["scores"] == 2
    assert run("dolor", "ward", "--config", study.config, "labels", study.kept).exit_code == 0
    for folder in (study.out, study.kept):
        assert spans(folder, "none") == [(40, 100)]
        assert spans(folder, "pain") == [(560, 600), (600, 620)]


def test_time_is_pain_free_only_from_one_sign_of_comfort_to_the_next(study):
    study.score("bed1", {100: 0, 200: 2, 300: 6, 400: 0, 500: 0, 590: 0})
    study.save(Entry("bed1", "dose", study.zero + 510, "stay", "treatment", "nurse"))
    study.gather()
    assert spans(study.out, "unknown") == [(0, 40), (200, 340), (500, 530), (590, 600)]


def test_a_second_run_adds_what_is_new_and_keeps_what_bed_and_ward_have_dropped(study):
    study.score("bed1", {100: 0})
    study.gather()
    shutil.rmtree(study.kept / "bed1" / "0")
    study.record("bed1", ["calm"] * 100, from_s=600)
    study.score("bed1", {200: 7, 690: 0})
    counts = study.gather()
    assert (counts["recordings"], counts["scores"]) == (2, 3)
    before = load_dataset(study.out).rows
    study.config.write_text("[ward]\nretention_days = 1\n")
    study.score("bed1", {100: 0, 200: 7, 690: 0}, struck=study.zero + 700)  # as good as purged
    study.gather()
    assert load_dataset(study.out).rows == before


def test_withdrawing_consent_deletes_the_copy_too(study):
    study.score("bed1", {100: 0})
    study.gather()
    study.admit("bed1", recording=False)
    assert study.gather()["recordings_withdrawn"] == 1
    assert not list(study.out.rglob("*.bin"))
    assert "bed1" not in (study.out / "labels.csv").read_text()


def test_a_withdrawal_is_finished_after_an_interrupted_run(study, monkeypatch):
    def interrupt(*_):
        raise OSError("interrupted")

    study.gather()
    study.admit("bed1", recording=False)
    shutil.rmtree(study.kept / "bed1" / "0")  # as the bed does
    study.admit("bed2")
    study.record("bed2", ["calm"] * 100)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", interrupt)
        assert tools(*study.gathering).exit_code == 2
    study.gather()
    assert not list(study.out.glob("bed1/*"))


def test_a_withdrawal_that_only_the_bed_remembers_deletes_the_copy_too(study):
    study.score("bed1", {100: 0})
    study.gather()
    for file in study.config.parent.glob("ward.db*"):  # as after a restore from before the stay
        file.unlink()
    study.save(Entry("bed1", withdrawal_key("own"), study.zero + 900, "", "command", ""))
    assert study.gather()["recordings_withdrawn"] == 1
    assert not list(study.out.rglob("*.bin"))


def test_nothing_recorded_after_a_discharge_is_gathered(study):
    study.admit("bed1", ended=study.zero + 250)
    study.record("bed1", ["calm"] * 100, from_s=600)
    for _ in range(2):
        assert study.gather()["recordings_left_out"] == 1
        (copy,) = (study.out / "bed1").iterdir()
        assert read_duration_s(copy) == pytest.approx(250, abs=1)


def test_a_recording_that_cannot_be_placed_is_named_and_never_guessed(study, caplog):
    study.record("bed1", ["calm"] * 100, from_s=600, uptime_id="unheard")
    assert study.gather()["recordings"] == 1
    assert "never heard bed1" in caplog.text


def test_simulated_patients_stay_labelled_as_such(study):
    study.record("bed1", ["calm"] * 100, from_s=600, simulated=True)
    study.gather()
    assert "SIMULATED" in load_dataset(study.out).licence


def test_a_folder_that_gather_did_not_make_is_left_alone(study):
    study.out.mkdir()
    (study.out / "labels.csv").write_text("mine")
    assert tools(*study.gathering).exit_code == 2
    assert (study.out / "labels.csv").read_text() == "mine"
