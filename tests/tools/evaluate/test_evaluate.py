import csv
import shutil

import pytest

from dolor.core.bundle.codec import load_bundle
from dolor_tools.data.importers import load_dataset
from dolor_tools.measure.tables import evaluation_tables
from tests.support.training_data import episodes_set, tools, tools_json, write_labels


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Pain shows in the muscle, and not in the heart. p0 to p2 train a partial bundle."""
    folder = tmp_path_factory.mktemp("ward")
    episodes_set(folder, 5, ("ecg", "emg"), effect=1.5, episodes=2, unrelated=["ecg"])
    unseen = "--without", "p3", "--without", "p4"
    tools_json("train", folder, "--out", folder / "new.dolor", "--partial", *unseen, *quick(folder))
    return folder


def quick(data):
    return "--jobs", 1, "--cache", data / "cache"


def evaluate(data, *options, folder=None):
    return tools_json(
        "evaluate", folder or data, "--bundle", data / "new.dolor", *options, *quick(data)
    )


def test_an_unrelated_sensor_joins_no_head_and_has_no_importance(data):
    bundle = load_bundle(data / "new.dolor")
    assert {head.spec.name: head.spec.can_alert for head in bundle.heads} == {
        "ecg": False,
        "emg": True,
    }
    assert "ecg+emg" in bundle.card
    results = evaluate(data)
    assert all(name.startswith("emg.") for name in results["importance"])
    emg, ecg = results["by_sensor"]
    assert (emg["sensor"], emg["share"], ecg["share"]) == ("emg", pytest.approx(1), 0)
    assert emg["auc_lost_without"]["value"] > 0.25
    assert abs(ecg["auc_lost_without"]["value"]) < 0.02


def test_training_people_are_known_in_a_renamed_copy(data, tmp_path):
    assert evaluate(data)["training_people"] == dict.fromkeys(
        ["p0", "p1", "p2"], "the same recording"
    )
    shutil.copytree(data / "p0", tmp_path / "a")
    shutil.copytree(data / "p3", tmp_path / "b")
    people = {"renamed": "a", "P1": "b", "new": data / "p4"}
    write_labels(tmp_path, [(*pair, 80, 100, "pain", "", "") for pair in people.items()])
    results = evaluate(data, folder=tmp_path)
    assert results["training_people"] == {"renamed": "the same recording", "P1": "the same name"}
    results = evaluate(data, "--unseen", folder=tmp_path)
    assert [row["person"] for row in results["by_person"]] == ["new"]


def test_importance_is_not_measured_on_training_people(data):
    results = evaluate(data, "--without", "p3", "--without", "p4")
    assert (results["importance"], results["by_sensor"]) == ({}, [])


def test_a_partial_bundle_is_measured_and_compared_as_a_bed_runs_it(data, tmp_path):
    default = load_bundle().label
    results = evaluate(data, folder=episodes_set(tmp_path, 1, ("face",), episodes=1))
    assert results["model"].startswith(f"{default}+new")
    assert results["time_able_to_alert"]["value"] > 0
    changes = tools_json("diff", data / "new.dolor")
    assert "heads.emg.weights" in changes
    assert not any(name.startswith(("heads.face", "face_model")) for name in changes)


def test_two_bundles_are_compared_window_by_window(data, tmp_path):
    worse, table = tmp_path / "worse.dolor", tmp_path / "windows.csv"
    other = episodes_set(tmp_path / "other", 2, ("emg",), effect=-1.5, episodes=2)
    tools_json("train", other, "--out", worse, *quick(data))
    options = "--against", worse, "--unseen", "--predictions", table
    results = evaluate(data, *options)
    rival = results["against"]
    gain = results["auc"]["value"] - rival["auc"]["value"]
    assert rival["auc_gain"]["value"] == pytest.approx(gain)
    assert (results["episodes_caught"]["value"], rival["episodes_caught"]["value"]) == (1, 0)
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    assert len(rows) == results["labelled_windows"]
    assert {row["subject"] for row in rows} == {"p3", "p4"}
    hits = [int(row["over_threshold"]) for row in rows if row["label"] == "pain"]
    assert sum(hits) / len(hits) == pytest.approx(results["hit_rate"]["value"])
    text = tools("evaluate", data, "--bundle", data / "new.dolor", *options, *quick(data)).stdout
    assert "Neither is shown to rank pain better" in text  # two people show nothing
    rival["auc_gain"] |= {"low": 0.1, "high": 1}
    notes = [table.note for table in evaluation_tables(results)]
    assert any(note.startswith(f"{results['model']} ranks pain better") for note in notes)


def test_a_second_bundle_is_not_dropped_in_silence(data):
    result = tools("evaluate", data, "--bundle", "default", "--bundle", data / "new.dolor")
    assert (result.exit_code, "more than once" in result.stderr) == (2, True)


def test_a_level_may_be_a_fraction(tmp_path):
    write_labels(tmp_path, [("a", "a.csv", 0, 9, "pain", level, "") for level in ("6.5", "0.5")])
    assert [row.level for row in load_dataset(tmp_path).rows] == [6.5, 0.5]
