import json
import re

import pytest
from click.testing import CliRunner

from dolor.cli import main as device
from dolor.core.bundle.codec import load_bundle
from tests.support.training_data import (
    clips_set,
    episodes_set,
    tools,
    tools_json,
    write_features,
    write_labels,
    write_signals,
)


@pytest.fixture
def quick(tmp_path):
    return "--jobs", 1, "--cache", tmp_path / "cache"


def test_a_bundle_from_separate_clips_alerts_on_a_live_recording(tmp_path, quick):
    out = tmp_path / "clips.dolor"
    results = tools_json("train", clips_set(tmp_path), "--out", out, "--version", 7, *quick)
    assert results["heads"]["emg"]["pain_free_hours_from_clips"] > 0
    bundle = load_bundle(out)
    assert (bundle.label, bundle.face_model) == ("clips-7", load_bundle().face_model)
    assert "Not shown to keep to 0.1 false alerts" in bundle.card

    write_signals(tmp_path / "live.csv", [0] * 60 + [1] * 25, seed=999)
    arguments = ["replay", "--signals", str(tmp_path / "live.csv"), "--bundle", str(out), "--json"]
    lines = [json.loads(line) for line in CliRunner().invoke(device, arguments).stdout.splitlines()]
    (raised,) = [line for line in lines if line.get("event") == "raised"]
    assert raised["kind"] == "pain"
    assert 60 < raised["time"] < 80
    intensity = {line["time"]: line["intensity"] for line in lines if line["type"] == "assessment"}
    assert intensity[55] < 0.5 < 1 < intensity[80]
    errors = tools_json("evaluate", tmp_path, "--bundle", out, *quick)["intensity"]
    assert errors["mean_absolute_error"]["value"] < errors["error_of_a_constant"]["value"]


@pytest.mark.parametrize("first_label", ["baseline", "none"])
def test_files_that_are_pain_throughout_borrow_a_baseline(tmp_path, quick, first_label):
    rows = []
    for person in range(2):
        for number, label in enumerate((first_label, "none", "pain")):
            name = f"p{person}-{number}"
            write_features(tmp_path / name, [4.0 * (label == "pain")] * 45, ["ecg"], person)
            rows.append((f"p{person}", name, "", "", label, "", ""))
    out = tmp_path / "model.dolor"
    tools_json("train", write_labels(tmp_path, rows), "--out", out, *quick)
    results = tools_json("evaluate", tmp_path, "--bundle", out, *quick)
    assert results["scored_pain_windows"] == 2 * 40
    assert (results["episodes_caught"]["value"], results["false_alerts"]) == (1, 0)


def test_each_sensor_gets_a_head_which_catches_new_people(tmp_path, quick):
    out = tmp_path / "model.dolor"
    data = episodes_set(tmp_path / "data", people=4, sensors=("ecg", "emg"))
    tools_json("train", data, "--out", out, "--without", "p2", "--without", "p3", *quick)
    assert [head.spec.name for head in load_bundle(out).heads] == ["ecg", "emg"]  # each is perfect
    results = tools_json(
        "evaluate", data, "--bundle", out, "--without", "p0", "--without", "p1", *quick
    )
    assert (results["episodes"], results["episodes_caught"]["value"]) == (6, 1)
    assert results["median_delay_s"]["value"] == 10
    assert results["false_alerts"] == 0
    assert results["false_alerts_per_hour_bound"] == pytest.approx(
        3 / results["pain_free_hours"], 0.01
    )
    assert results["time_assessed"]["value"] == pytest.approx(256 / 280)
    assert results["episodes_caught"]["low"] < 0.5


def test_a_face_gets_a_kernel_machine_which_catches_a_new_person(tmp_path, quick):
    data, out = episodes_set(tmp_path, sensors=("face",), episodes=2), tmp_path / "face.dolor"
    results = tools_json("train", data, "--out", out, "--without", "p2", *quick)
    assert results["heads"]["face"]["kind"] == "kernel"
    unseen = "--without", "p0", "--without", "p1"
    results = tools_json("evaluate", data, "--bundle", out, *unseen, *quick)
    assert (results["episodes_caught"]["value"], results["false_alerts"]) == (1, 0)


def test_data_without_an_effect_gives_a_head_that_cannot_alert(tmp_path, quick):
    data = episodes_set(tmp_path, effect=0)
    result = tools("train", data, "--out", tmp_path / "model.dolor", *quick)
    assert "Cannot alert: ecg" in result.stdout
    assert not load_bundle(tmp_path / "model.dolor").heads[0].spec.can_alert


def test_histogram_rule_runs_as_a_head_and_trains_on_a_dask_cluster(tmp_path, quick):
    data, out = episodes_set(tmp_path, sensors=("face",)), tmp_path / "rule.dolor"
    alone = tools_json("train", data, "--out", out, "--kind", "histogram", *quick)
    cluster = "--jobs", 1, "--dask", "local", "--cache", tmp_path / "another"
    assert alone == tools_json("train", data, "--out", out, "--kind", "histogram", *cluster)
    rule, *others = (head.spec for head in load_bundle(out).heads)
    assert rule.kind == "histogram"
    assert others == [head.spec for head in load_bundle().heads if head.spec.role == "arrival"]
    assert tools_json("evaluate", data, "--bundle", out, *quick)["episodes_caught"]["value"] == 1


def test_cross_validation_tables_and_report(tmp_path, quick):
    data, page = episodes_set(tmp_path / "<b>x", people=2), tmp_path / "report.html"
    options = "--tables", "--repeats", 1, "--compare", "--report", page, "--jobs", 2
    results = tools_json("evaluate", data, *quick[2:], *options)
    assert results["auc"]["value"] > 0.95
    assert [row["classifier"] for row in results["classifiers"]] == [
        "forest",
        "SVM",
        "network 2-1-2",
    ]
    ((specific, generic),) = (row["cells"] for row in results["werner"]["table_ii"])
    assert (specific["published"], generic["published"]) == (0.64, 0.62)
    assert min(specific["accuracy"]["value"], generic["accuracy"]["value"]) > 0.9
    html = page.read_text()
    assert "&lt;b&gt;x" in html
    assert "<b>" not in html
    assert "pain and future included" in html
    assert set(re.findall(r'(?:src|href)="(\w+):', html)) == {"data"}


def test_shuffled_labels_score_chance(tmp_path, quick):
    episodes_set(tmp_path, people=2, sensors=("face",), episodes=6)
    starts = range(30, 450, 5)
    labels = ["pain" if (start - 30) % 70 >= 50 else "none" for start in starts]
    rows = [
        (person, person, start, start + 5, label, "", "")
        for person in ("p0", "p1")
        for start, label in zip(starts, labels, strict=True)
    ]
    options = "--shuffle-labels", "--compare", "--kind", "histogram"
    results = tools_json("evaluate", write_labels(tmp_path, rows), *options, *quick)
    assert len(results["classifiers"]) == 4
    calls = results["histogram_rule"]
    assert sum(calls["pain"].values()) == results["scored_pain_windows"]
    for figures in (results, *results["classifiers"]):
        assert figures["auc"]["value"] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--out", "missing/model.dolor"], "does not exist"),
        (["--out", "model.dolor", "--name", "a b"], "--name"),
        (["--out", "model.dolor", "--catch", "nan"], "not nan"),
        (["--out", "model.dolor", "--without", "nobody"], "nobody"),
        (["--out", "model.dolor", "--kind", "histogram"], "with a face"),
    ],
)
def test_bad_requests_name_their_cause(tmp_path, monkeypatch, quick, arguments, cause):
    monkeypatch.chdir(episodes_set(tmp_path, people=2, episodes=1))
    result = tools("train", ".", *arguments, *quick)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert not list(tmp_path.glob("*.dolor"))
