"""`dolor-tools extract`, on the simulated patient."""

import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dolor
from dolor.core.records import Assessment
from dolor.replay.readers import ReadOptions
from dolor_tools.cli import main
from dolor_tools.extract.overview import BINS, Overview
from dolor_tools.extract.search import find_recordings
from tests.support.browsers import launched
from tests.support.replays import write_study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


def extract(*arguments):
    return CliRunner().invoke(main, ["extract", *map(str, arguments)], catch_exceptions=False)


def copied(study, folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(study / source, folder / name)
    return folder


def test_the_tables_are_those_of_analyse_and_the_report_opens(study, tmp_path):
    name = "<b>one"
    copied(study, tmp_path, {f"{name}.mp4": "face.mp4", f"{name}.csv": "body.csv"})
    assert extract(tmp_path, "--out", tmp_path, "--report").exit_code == 0
    result = dolor.analyse(study / "face.mp4", study / "body.csv")
    for table, tolerance in ("frames", {"atol": 0.006}), ("windows", {"rtol": 1e-6}):
        written = pd.read_csv(tmp_path / f"{name}.{table}.csv")
        expected = pd.DataFrame(getattr(result, table))
        assert list(written) == list(expected)
        numbers = expected.select_dtypes(["number", "bool"]).astype(float)
        np.testing.assert_allclose(written[list(numbers)].astype(float), numbers, **tolerance)
    assert pd.read_csv(tmp_path / f"{name}.alerts.csv").event.tolist() == ["raised"]
    with launched() as browser:
        page = browser.new_page()
        page.goto((tmp_path / f"{name}.html").as_uri())
        assert page.inner_text("h1") == name
        assert "1 pain and 0 technical alerts in 0:54" in page.inner_text("body")
        assert page.locator("img").evaluate("picture => picture.naturalWidth") > 500


def test_a_tree_is_mirrored_and_a_bad_file_stops_nothing_else(study, tmp_path):
    files = {"a/t.mp4": "blip.mp4", "b/t.csv": "clip.csv", "b/s.png": "clip.png"}
    tree = copied(study, tmp_path / "tree", files | {"b/bad.mp4": "clip.csv"})
    (tree / "labels.csv").write_text("subject,recording,start,end,label\n1,a/t.mp4,0,1,none\n")
    (tree / "a" / "t.txt").write_text("Notes on this clip\n")
    (tree / "a" / "loop").symlink_to(tree)
    for _ in range(2):  # the second run finds the first one's tables among its inputs
        result = extract(tree, "--out", tree / "out", "--jobs", 1, "--report")
        assert result.exit_code == 2 and "bad.mp4" in result.stderr and "3 of 4" in result.stderr
        written = {str(p.relative_to(tree / "out")) for p in (tree / "out").rglob("*.*")}
        endings = ("frames.csv", "windows.csv", "alerts.csv", "html")
        assert written == {f"{n}.{e}" for n in ("a/t", "b/t", "b/s") for e in endings}


def test_files_of_one_name_in_two_folders_keep_apart_on_all_cores(study, tmp_path):
    copied(study, tmp_path, {"a/t.png": "clip.png", "b/t.png": "rest.png"})
    given = (tmp_path / "a/t.png", tmp_path / "b/t.png", "--baseline", study / "rest.png")
    assert extract(*given, "--out", tmp_path / "out").exit_code == 0
    states = [pd.read_csv(tmp_path / f"out/{f}/t.windows.csv").state.iloc[-1] for f in "ab"]
    assert states == ["pain_signs", "no_signs"]


def test_letter_case_makes_no_second_recording_and_a_workbook_is_named(study, tmp_path, caplog):
    copied(study, tmp_path, {"P1.MP4": "blip.mp4", "p1.csv": "clip.csv", "p1.xlsx": "clip.png"})
    (found,) = find_recordings([tmp_path], ReadOptions())
    assert (found.video, found.signals) == (tmp_path / "P1.MP4", (tmp_path / "p1.csv",))
    assert "p1.xlsx: passed over" in caplog.text


def test_new_tables_do_not_stand_beside_an_old_report(study, tmp_path):
    given, page = (study / "clip.png", "--out", tmp_path), tmp_path / "clip.html"
    assert extract(*given, "--report").exit_code == 0 and page.exists()
    assert extract(*given).exit_code == 0 and not page.exists()
    page.write_text("<title>My notes</title>")
    assert extract(*given).exit_code == 0 and page.exists()


def test_a_long_overview_keeps_its_size_and_its_peaks():
    overview = Overview()
    for second in range(1, 5001):
        overview.add(Assessment(second, "no_signs", 0.9 if second == 700 else 0.1))
    assert len(overview.peak("score")) <= BINS
    assert overview.edges_s[overview.peak("score").argmax()] == pytest.approx(700, abs=8)
    assert np.median(overview.mean("score")) == pytest.approx(0.1)
