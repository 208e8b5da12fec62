import pytest

from dolor.core.bundle.codec import load_bundle
from tests.support.training_data import episodes_set, tools, tools_json

STAY = "0f8fad5b-d9cb-469f-a165-70867728950e"


@pytest.fixture(scope="module")
def generic(tmp_path_factory):
    folder = episodes_set(tmp_path_factory.mktemp("generic"), people=2)
    tools_json("train", folder, "--out", folder / "generic.dolor", "--jobs", 1, "--cache", folder)
    return folder / "generic.dolor"


def personalise(folder, generic, effect):
    marks = episodes_set(folder, people=1, effect=effect, episodes=9)
    labels = marks / "labels.csv"
    labels.write_text(labels.read_text().replace("p0,p0", f"bed3-{STAY},p0"))
    arguments = "--bundle", generic, "--bed", "bed3", "--out", folder / "personal.dolor"
    return tools_json("personalise", marks, *arguments)


def test_a_patient_who_responds_in_their_own_way_gets_a_better_model(
    tmp_path, generic, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    results = personalise(tmp_path, generic, effect=-4)
    assert results["beats_generic"]
    assert (results["later_pain_marks"], results["later_no_pain_marks"]) == (3, 3)
    manifest = load_bundle(tmp_path / "personal.dolor").manifest
    assert (manifest.personal_bed, manifest.personal_stay, manifest.partial) == ("bed3", STAY, True)
    assert manifest.results["heads"]["ecg"]["pain_windows"] == 6 * 3  # the earlier marks alone
    assert not (tmp_path / "cache").exists()


def test_a_model_that_is_no_better_is_not_written(tmp_path, generic):
    assert not personalise(tmp_path, generic, effect=4)["beats_generic"]
    assert not (tmp_path / "personal.dolor").exists()


@pytest.mark.parametrize(
    ("people", "bed", "cause"),
    [(2, "p0", "2 subjects"), (1, "p0", "last third needs"), (1, "bed3", "--stay")],
)
def test_marks_that_cannot_be_used_are_refused(tmp_path, generic, people, bed, cause):
    marks = episodes_set(tmp_path, people=people, episodes=3)
    result = tools("personalise", marks, "--bundle", generic, "--bed", bed, "--out", tmp_path / "p")
    assert result.exit_code == 2
    assert cause in result.stderr
