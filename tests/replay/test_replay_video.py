"""`dolor replay` on video of the simulated patient, with the bundle that ships."""

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from dolor.cli import main
from dolor.config import Config
from dolor.core.bundle.codec import load_bundle
from dolor.core.features import FEATURE_NAMES, named_features
from dolor.core.records import Frame
from dolor.demo.simulation.patient import FRAMES_PER_S, SimulatedPatient
from dolor.device.bed import Bed
from dolor.device.recording import RecordingWriter
from tests.support.browsers import launched
from tests.support.miniatures import write_video
from tests.support.replays import records, replay

SCRIPT = (("calm", 36), ("pain", 20))


@pytest.fixture(scope="module")
def frames():
    samples = SimulatedPatient(script=SCRIPT, signals=False).samples(56)
    return [sample.luma.copy() for sample in samples if isinstance(sample, Frame)]


@pytest.fixture(scope="module")
def video(frames, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "face.mp4", frames, FRAMES_PER_S)


def test_pain_alerts_and_is_drawn(video, tmp_path):
    out = tmp_path / "drawn.mp4"
    assert "Alerts: 1 pain" in replay("--video", video, "--annotate", out)
    capture = cv2.VideoCapture(str(out))
    assert capture.get(cv2.CAP_PROP_FRAME_COUNT) / 15 == pytest.approx(56, abs=0.2)

    def colours_at(time_s):
        capture.set(cv2.CAP_PROP_POS_MSEC, time_s * 1000)
        blue, green, red = np.moveaxis(capture.read()[1].astype(int), 2, 0)
        return green > red + 40, (red > green + 100) & (abs(green - blue) < 40)

    green, red = colours_at(34)
    assert green[120:400, 180:460].sum() > 300  # landmarks on the face
    assert green[480:].sum() > 100 > red[480:].sum()
    assert colours_at(54)[1][480:].sum() > 1000  # the state and the score's bar

    def bars_at(time_s):
        capture.set(cv2.CAP_PROP_POS_MSEC, time_s * 1000)
        blue, _, red = np.moveaxis(capture.read()[1][:, 640:].astype(int), 2, 0)
        return (blue > red + 80).sum()

    assert bars_at(54) > bars_at(34) + 500  # the action units


@pytest.mark.parametrize("has_ffmpeg", [True, False])
def test_the_annotated_video_plays_in_a_browser(frames, tmp_path, monkeypatch, has_ffmpeg):
    clip = write_video(tmp_path / "clip.mp4", frames[:8], FRAMES_PER_S)
    with monkeypatch.context() as patch:
        if not has_ffmpeg:
            patch.setenv("PATH", "")
        replay("--video", clip, "--annotate", tmp_path / "drawn.mp4")
    (tmp_path / "page.html").write_text('<video src="drawn.mp4" muted autoplay></video>')
    with launched() as browser:
        page = browser.new_page()
        page.goto((tmp_path / "page.html").as_uri())
        page.wait_for_function("(v = document.querySelector('video')).ended || v.error")
        assert page.evaluate("[v.error, v.videoWidth]") == [None, 864]


def test_annotating_never_overwrites_the_video(video):
    before = video.read_bytes()
    result = CliRunner().invoke(main, ["replay", "--video", str(video), "--annotate", str(video)])
    assert result.exit_code == 2
    assert video.read_bytes() == before


def test_changing_later_frames_changes_no_earlier_assessment(frames, video, tmp_path):
    later = [np.zeros_like(frames[0])] * 30
    changed = write_video(tmp_path / "changed.mp4", frames[:391] + later, FRAMES_PER_S)
    before, after = (records("--video", path, "--features") for path in (video, changed))
    assert set(before[38]["features"]) == set(FEATURE_NAMES["face"])
    assert before[38]["score"] is not None
    assert after[:39] == before[:39]
    assert after[39] != before[39]


def test_a_full_saved_run_gives_the_live_features(tmp_path):
    writer, live = RecordingWriter(tmp_path, video=True), []
    with Bed(Config(), load_bundle()) as bed:
        for sample in SimulatedPatient().samples(8):
            writer.add(sample)
            if bed.push(sample):
                live.append(named_features(bed.monitor.latest.window))
    writer.close()
    assert live[-1][FEATURE_NAMES["face"][0]] is not None
    assert [a["features"] for a in records("--recording", tmp_path, "--features")] == live
