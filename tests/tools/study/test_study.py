import pytest

from dolor.core.bundle.codec import decode_bundle, load_bundle
from dolor_tools.study import validation
from tests.support.studies import RecordedWard
from tests.support.training_data import tools, tools_json
from tests.support.updating import altered

FACES = ["calm"] * 300 + ["pain"] * 60 + ["calm"] * 240
TOTALS = {100: 0, 200: 1, 360: 6, 500: 0, 600: 0}


def gathered(folder, patients, **about):
    study = RecordedWard(folder)
    for number, faces in enumerate(patients):
        study.admit(f"bed{number}")
        study.record(f"bed{number}", faces, **about)
        study.score(f"bed{number}", TOTALS)
    study.gather()
    return study


def arguments(study, *more):
    return "study", study.out, "--bundle", study.bundle, "--jobs", 1, *more


@pytest.fixture
def small_floors(monkeypatch):
    floors = {"MIN_PATIENTS": 2, "MIN_EPISODES": 2, "MIN_PAIN_FREE_HOURS": 0.1, "MIN_AUC": 0.1}
    for name, value in floors.items():
        monkeypatch.setattr(validation, name, value)


def test_the_report_counts_misses_false_alerts_and_time_unseen(tmp_path):
    false = FACES[:110] + ["pain"] * 20 + FACES[130:]
    unjudged = FACES[:220] + ["pain"] * 20 + FACES[240:]
    hidden = FACES[:290] + ["absent"] * 90 + FACES[380:]
    study = gathered(tmp_path, [FACES, false, unjudged, hidden])
    (tmp_path / "groups.csv").write_text("Subject;Age\nbed0-stay;<b>old\nbed3-stay;<b>old\n")
    options = "--groups", tmp_path / "groups.csv", "--report", tmp_path / "study.html"
    report = tools_json(*arguments(study, *options))
    assert (report["episodes"], report["episodes_caught"]["value"]) == (4, 0.75)
    assert (report["alerts"], report["false_alerts"], report["alerts_in_unknown_time"]) == (5, 1, 1)
    assert report["pain_free_hours"] * 3600 == pytest.approx(4 * 320, abs=10)
    assert (report["scores"], report["scores_compared"], report["auc"]["value"]) == (20, 19, 1)
    assert report["not_assessed"]["no face"] == pytest.approx(90 / 2400)
    caught = {row["value"]: row["episodes_caught"]["value"] for row in report["by_group"]}
    assert caught == {"<b>old": 0.5, "not given": 1}
    assert "<b>" not in (tmp_path / "study.html").read_text()


def test_a_sound_study_validates_the_next_version_and_nothing_else_does(tmp_path, small_floors):
    study, out = gathered(tmp_path, [FACES] * 2), tmp_path / "validated.dolor"
    assert tools_json(*arguments(study, "--name", "Ward 4", "--validate", out))["unmet"] == []
    bundle = load_bundle(out)
    assert (bundle.label, bundle.manifest.validated_by) == ("stump-2", {"adult": "Ward 4"})
    assert "Episodes caught, of 2" in bundle.card
    for source, claim in ((study.bundle, {"adult": "Ward 4"}), (out, {"neonate": "Ward 4"})):
        with pytest.raises(ValueError, match="holds no such study"):
            decode_bundle(altered(source.read_bytes(), validated_by=claim))


@pytest.mark.parametrize(
    ("faces", "about", "cause"),
    [
        (FACES, {"simulated": True}, "are simulated"),
        (FACES, {"silent": False}, "not silent"),
        (FACES, {"model": "other-1"}, "other than stump-1"),
        (["calm"] * 600, {}, "episodes caught"),
    ],
)
def test_an_unsound_study_validates_nothing(tmp_path, small_floors, faces, about, cause):
    study, out = gathered(tmp_path, [faces] * 2, **about), tmp_path / "validated.dolor"
    result = tools(*arguments(study, "--validate", out))
    assert (result.exit_code, out.exists()) == (1, False)
    assert cause in result.stdout


def test_two_patients_are_too_few(tmp_path):
    report = tools_json(*arguments(gathered(tmp_path, [FACES] * 2)))
    assert "patients: 2, where 20 is needed" in report["unmet"]


def test_a_study_before_the_first_score_says_what_is_missing(tmp_path):
    study = RecordedWard(tmp_path)
    study.admit("bed1")
    study.record("bed1", ["calm"] * 60)
    study.gather()
    result = tools(*arguments(study))
    assert result.exit_code == 2
    assert "no nurse scored during these recordings" in result.output
