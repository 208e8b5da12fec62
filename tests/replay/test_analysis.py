"""`dolor.analyse` and `--baseline`, on the simulated patient."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dolor
from dolor.cli import main
from dolor.demo.simulation.patient import FRAMES_PER_S, scene
from tests.support.miniatures import body_signals, picture
from tests.support.replays import records, write_study
from tests.support.scenes import patient, visitor
from tests.support.updating import run


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


@pytest.fixture(autouse=True)
def in_study(study, monkeypatch):
    monkeypatch.chdir(study)


def assert_same_as_replay(result, *arguments):
    replayed = records(*arguments, "--features")
    assert len(result.windows) == len(replayed) > 0
    for row, record in zip(result.windows, replayed, strict=True):
        head = {name: record[name] for name in ("time", "state", "score", "reason")}
        assert row == head | record["features"]


def test_analyse_gives_what_replay_gives():
    result = dolor.analyse(video="face.mp4", signals=["body.csv"])
    given = ("--video", "face.mp4", "--signals", "body.csv")
    assert_same_as_replay(result, *given)
    (alert,), (replayed,) = result.alerts, records(*given, kind="alert")
    assert alert.pop("id") and alert == {name: replayed[name] for name in alert}
    frames = pd.DataFrame(result.frames)
    assert list(frames.columns[:3]) == ["time", "found", "x_0"]
    assert len(frames) == 54 * FRAMES_PER_S and frames.found.mean() > 0.95
    assert frames.x_0.between(0, 320).mean() > 0.95 and frames.yaw.abs().max() < 30
    assert frames.pspi[frames.time > 45].mean() > frames.pspi[frames.time < 30].mean() + 1


def test_a_fast_video_has_a_row_for_every_frame_and_the_same_scores(tmp_path):
    result = dolor.analyse("face.mp4", baseline="rest.png", fps=50)
    assert_same_as_replay(result, "--video", "face.mp4", "--baseline", "rest.png", "--fps", 50)
    assert len(result.frames) == 54 * FRAMES_PER_S
    assert pd.DataFrame(result.frames).measured.mean() == pytest.approx(15 / 50, abs=0.01)


@pytest.mark.parametrize("baseline", ["rest.mp4", "rest.png", "blip.mp4"])
@pytest.mark.parametrize(
    ("video", "state"),
    [("clip.mp4", "pain_signs"), ("clip.png", "pain_signs"), ("blip.mp4", "no_signs")],
)
def test_a_baseline_gives_a_short_clip_or_a_still_a_score(video, baseline, state):
    result = dolor.analyse(video, baseline=baseline)
    assert result.windows[-1]["state"] == state and result.windows[-1]["score"] is not None
    frame_counts = {"clip.mp4": 3 * FRAMES_PER_S, "clip.png": 1, "blip.mp4": 20}
    assert len(result.frames) == frame_counts[video]
    if baseline == "rest.png":
        assert_same_as_replay(result, "--video", video, "--baseline", baseline)


def test_signals_take_a_baseline_too():
    assert all(row["score"] is None for row in dolor.analyse(signals="clip.csv").windows)
    result = dolor.analyse(signals="clip.csv", baseline="rest.csv")
    assert result.windows[-1]["score"] is not None and not result.frames


def test_a_given_baseline_is_not_learned_over(tmp_path):
    times_s = np.arange(120 * 8) / 8
    eda = body_signals(times_s, np.full(len(times_s), 2.0))[0]
    np.savetxt(tmp_path / "high.csv", np.c_[times_s, eda], "%.4f", ",", header="time,eda")
    last = records("--signals", tmp_path / "high.csv", "--baseline", "rest.csv")[-1]
    assert last["vitals"]["skin_conductance_us_change"] > 1.5


def test_a_picture_with_no_face_is_no_baseline_and_has_empty_rows(tmp_path):
    cv2.imwrite(str(tmp_path / "wall.png"), picture())
    with pytest.raises(dolor.InputError, match=r"wall\.png: gives no baseline for face: no face"):
        dolor.analyse("clip.mp4", baseline=tmp_path / "wall.png")
    (row,) = dolor.analyse(tmp_path / "wall.png").frames
    assert not row["found"] and np.isnan(row["pspi"]) and row["reason"] == "no face"


def test_a_picture_of_two_people_is_no_baseline(tmp_path):
    cv2.imwrite(str(tmp_path / "two.png"), scene(visitor(), patient("calm")))
    with pytest.raises(dolor.InputError, match=r"two\.png: gives no baseline.*several faces"):
        dolor.analyse("clip.mp4", baseline=tmp_path / "two.png")


@pytest.mark.parametrize(
    ("given", "warning"),
    [
        ({"video": "blip.mp4"}, "blip.mp4: ended while calibrating"),
        ({"video": "blip.mp4", "baseline": "rest.csv"}, "blip.mp4: the baseline has no face"),
        ({"signals": "clip.csv", "baseline": "rest.png"}, "clip.csv: the baseline has no eda"),
    ],
)
def test_a_recording_with_no_score_says_why(given, warning, caplog):
    assert all(row["score"] is None for row in dolor.analyse(**given).windows)
    assert warning in caplog.text


def test_a_path_may_start_at_home(study, monkeypatch, caplog):
    monkeypatch.setenv("HOME", str(study))
    assert dolor.analyse("~/clip.png", baseline="~/rest.png").windows[-1]["score"] is not None
    assert not caplog.text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--video clip.mp4 --video face.mp4", "--video is given more than once"),
        ("--video clip.mp4 --bundle a --bundle b", "--bundle is given more than once"),
        ("--signals clip.csv --fps 30", "--fps"),
        ("--video clip.mp4 --baseline rest.mp4 --baseline rest.png", "already comes from"),
    ],
)
def test_no_option_is_dropped_in_silence(arguments, cause):
    result = CliRunner().invoke(main, ["replay", *arguments.split()])
    assert result.exit_code == 2 and cause in result.stderr


def test_importing_dolor_loads_nothing_heavy():
    script = "import sys, dolor; assert not {'numpy', 'cv2', 'msgspec'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_researchers_page_runs_as_it_is_written(study, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study").mkdir()
    for name in "face.mp4", "body.csv", "rest.mp4":
        shutil.copy(study / name, tmp_path)
    shutil.copy("face.mp4", "study/p01.mp4")
    shutil.copy("body.csv", "study/P01.csv")
    page = (Path(__file__).parents[2] / "docs" / "recordings.md").read_text("utf-8")
    for line in re.findall(r"^dolor(?:-tools)? [a-z]+ .*--.*", page, re.MULTILINE):
        result = run(*line.split())
        assert result.exit_code == 0, f"{line}: {result.output}"
    promised = set(re.findall(r"`NAME(\.[\w.]+)`", page))
    assert {"".join(path.suffixes) for path in Path("tables").iterdir()} == promised
    assert Path("seen.mp4").stat().st_size
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(example, {})
    assert "pain_signs" in capsys.readouterr().out
