"""The commands that measure and rebuild the default bundle, on drawn faces."""

import csv

import cv2
import pytest
from click.testing import CliRunner

from dolor.core.bundle.codec import load_bundle
from dolor.core.errors import InputError
from dolor_tools.cli import main
from dolor_tools.measure.live import run_live
from dolor_tools.measure.pages import END, START, print_tables
from dolor_tools.measure.tables import Table
from dolor_tools.shipped.accuracy.stills import Staging
from dolor_tools.shipped.accuracy.videos import Trial, auc_of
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
    corpus = Trial(tmp_path, tmp_path / "cache", BUNDLE).posed(Staging(turn_deg=90))
    (outcome,) = run_live(corpus, BUNDLE)
    assert outcome.labels["time_s"].tolist() == [48, 62]
    assert auc_of(outcome.labels) == "1.000"


@pytest.mark.parametrize("command", ["accuracy", "rebuild"])
def test_a_folder_without_the_data_is_refused_at_once(tmp_path, command):
    result = CliRunner().invoke(main, [command, str(tmp_path)])
    assert result.exit_code == 2
    assert "has no" in result.stderr
    assert "london" in result.stderr


def test_rebuilding_from_the_card_keeps_every_head(tmp_path):
    for name in "london", "fairface", "heat_eda", "rest_eda":
        (tmp_path / name).mkdir()
        (tmp_path / name / "labels.csv").touch()
    out = tmp_path / "rebuilt.dolor"
    CliRunner().invoke(main, ["rebuild", str(tmp_path), "--from", "card", "--out", str(out)])
    assert load_bundle(out).manifest == BUNDLE.manifest


def test_tables_replace_only_the_measured_part_of_a_page(tmp_path):
    page, table = tmp_path / "page.md", Table("Title", ["a"], [["new"]])
    page.write_text(f"before\n{START}\nold\n{END}\nafter\n")
    print_tables([table], page)
    assert page.read_text() == f"before\n{START}\n\n{table.markdown()}\n\n{END}\nafter\n"
    page.write_text("no markers")
    with pytest.raises(InputError, match=r"page\.md"):
        print_tables([table], page)
