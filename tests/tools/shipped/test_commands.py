"""The commands that measure and rebuild the default bundle, on drawn faces."""

import csv

import cv2
import pytest
from click.testing import CliRunner

from dolor.core.bundle.codec import load_bundle
from dolor.core.errors import InputError
from dolor_models import MODEL_CARD
from dolor_tools.cli import main
from dolor_tools.measure.live import run_live
from dolor_tools.measure.pages import END, START, print_tables
from dolor_tools.measure.tables import Table
from dolor_tools.shipped import bundle as shipped
from dolor_tools.shipped.accuracy.filming import arrivals, changes
from dolor_tools.shipped.accuracy.report import DATA_SETS
from dolor_tools.shipped.accuracy.study import Study, counts
from dolor_tools.shipped.accuracy.videos import labels_line
from tests.support.scenes import BUNDLE, face


def test_staged_stills_are_scored_by_the_live_pipeline(tmp_path):
    stills = tmp_path / "posed_pain"
    stills.mkdir()
    with (stills / "labels.csv").open("w", newline="") as file:
        labels = csv.writer(file)
        labels.writerow(["subject", "recording", "label", "expression", "view"])
        for expression, label in ("calm", "baseline"), ("smile", "none"), ("pain", "pain"):
            cv2.imwrite(str(stills / f"{expression}.png"), face(expression))
            labels.writerow(["drawn", f"{expression}.png", label, expression, "frontal"])
    corpus = Study(tmp_path, tmp_path / "cache", BUNDLE).posed()
    (outcome,) = run_live(corpus, BUNDLE)
    assert outcome.labels["time_s"].tolist() == [48, 62]
    assert labels_line("AUC", outcome.labels)[-1] == "1.000"


@pytest.mark.parametrize("command", ["accuracy", "rebuild"])
def test_a_folder_without_the_data_is_refused_at_once(tmp_path, command):
    result = CliRunner().invoke(main, [command, str(tmp_path)])
    assert result.exit_code == 2
    assert "has no" in result.stderr
    assert "london" in result.stderr


def test_held_pictures_are_judged_by_what_the_monitor_says():
    pain, smile = changes(BUNDLE, [(face(), face("pain")), (face(), face("smile"))], 22)
    assert 10 <= pain.alert_s <= 20
    assert smile.calm
    assert not smile.alerted
    assert [seen.noticed for seen in arrivals(BUNDLE, [face("pain"), face()])] == [True, False]


def test_people_set_aside_are_counted_apart():
    rows = [{"subject": name} for name in ("f1", "f1", "f4")]
    line = counts("Alert", rows, [True, False, True])
    assert line == ("Alert", "1 of 2 (50.0%)", "1 of 1 (100.0%)", "2 of 3 (66.7%)")


def test_new_weights_get_a_new_version_and_a_card_of_their_own_figures(tmp_path, monkeypatch):
    def retrained(old, *_):
        return shipped.next_version(old, old.face_model, old.heads, {})

    def tables(study):
        yield Table("Measured", ["Bundle"], [[study.bundle.label]])

    monkeypatch.setattr("dolor_tools.commands.rebuild.retrained", retrained)
    monkeypatch.setattr(shipped, "accuracy_tables", tables)
    for name in *DATA_SETS, "heat_eda", "rest_eda", "face_3d":
        (tmp_path / name).mkdir()
        (tmp_path / name / "labels.csv").touch()
    (tmp_path / "face_3d/model.npz").touch()
    out = tmp_path / "rebuilt.dolor"
    CliRunner().invoke(main, ["rebuild", str(tmp_path), "--out", str(out)])
    rebuilt, version = load_bundle(out), BUNDLE.manifest.version + 1
    assert rebuilt.manifest.version == version
    assert rebuilt.card.splitlines()[0].endswith(f"version {version}")
    assert f"| {rebuilt.label} |" in rebuilt.card
    assert "Acted pain" not in rebuilt.card
    assert MODEL_CARD.read_text("utf-8") == BUNDLE.card


def test_tables_replace_only_the_measured_part_of_a_page(tmp_path):
    page, table = tmp_path / "page.md", Table("Title", ["a"], [["new"]])
    page.write_text(f"before\n{START}\nold\n{END}\nafter\n")
    print_tables([table], page)
    assert page.read_text() == f"before\n{START}\n\n{table.markdown()}\n\n{END}\nafter\n"
    page.write_text("no markers")
    with pytest.raises(InputError, match=r"page\.md"):
        print_tables([table], page)
