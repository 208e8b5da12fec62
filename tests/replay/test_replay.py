"""`dolor replay` as users run it, on simulated signals and a model made for the purpose."""

import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest

import dolor
from dolor.config import Config
from dolor.core.bundle.codec import Bundle, Manifest, load_bundle
from dolor.core.features import FEATURE_NAMES
from dolor.core.heads.head import Head, HeadSpec
from dolor.device.bed import Bed
from dolor.device.recording import RecordingWriter
from dolor.protocol.messages import encode
from dolor.replay.readers import open_recording
from dolor_tools.train.save import save_bundle
from tests.support.beds import stump_forest
from tests.support.miniatures import body_signals, picture, write_video
from tests.support.replays import records, replay

DOLOR = [sys.executable, "-m", "dolor", "replay"]
SECONDS = 80


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """A model that calls a rise of 0.5 uS over the baseline pain."""
    spec = HeadSpec("eda", ("eda",), ("eda.mean_us:change",), 0.5, can_alert=True)
    path = tmp_path_factory.mktemp("model") / "rise.bundle"
    save_bundle(
        Bundle(Manifest("rise", 1, (spec,)), (Head(spec, stump_forest(0.5)),), {}, ""), path
    )
    return path


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    times_s = np.arange(SECONDS * 256) / 256
    columns = body_signals(times_s, np.interp(times_s, [45, 50], [0, 2]))
    path = tmp_path_factory.mktemp("signals") / "body.csv"
    np.savetxt(path, np.vstack([times_s, columns]).T, "%.5f", ",", header="time,eda,ecg,emg")
    return path


def test_an_assessment_each_second_and_one_alert(table, bundle):
    given = ("--signals", table, "--bundle", bundle, "--bed", "icu-7", "--profile", "sedated")
    assessments = records(*given, "--features")
    assert [a["time"] for a in assessments] == list(range(1, SECONDS + 1))
    assert [assessments[i]["state"] for i in (9, 42, 69)] == [
        "calibrating",
        "no_signs",
        "pain_signs",
    ]
    last = assessments[-1]
    assert (last["bed"], last["profile"], last["validated"]) == ("icu-7", "sedated", False)
    assert set(last["features"]) == {n for s in ("eda", "ecg", "emg") for n in FEATURE_NAMES[s]}
    assert last["features"]["ecg.heart_rate_bpm"] == pytest.approx(75, abs=1)
    (alert,) = records(*given, kind="alert")
    assert (alert["kind"], alert["event"]) == ("pain", "raised")


def test_the_summary(table, bundle):
    text = replay("--signals", table, "--bundle", bundle)
    for part in ("pain alert raised", "Replayed 1:20", "eda: ok", "Alerts: 1 pain, 0 technical"):
        assert part in text
    assert "says nothing about pain" not in text


def test_the_summary_never_reassures_when_nothing_could_alert(table, bundle, tmp_path):
    config = tmp_path / "bed.toml"
    config.write_text('[bed]\nignore = ["eda"]\n')
    text = replay("--signals", table, "--bundle", bundle, "--config", config)
    assert "says nothing about pain" in text
    assert "no signs" not in text


@pytest.mark.parametrize("change", ["cut", "other values", "other rate", "gap"])
@pytest.mark.parametrize("change_s", [3.5, 41.3])
def test_changing_the_future_changes_no_earlier_assessment(
    table, bundle, tmp_path, change, change_s
):
    header, *rows = table.read_text().splitlines()
    past, future = rows[: int(change_s * 256)], rows[int(change_s * 256) :][: 256 * 5]
    future = {
        "cut": [],
        "other values": [row.partition(",")[0] + ",40,-9,9" for row in future],
        "other rate": future[::3],
        "gap": future[256 * 3 :],
    }[change]
    changed = tmp_path / "changed.csv"
    changed.write_text("\n".join([header, *past, *future, ""]))
    before, after = (
        records("--signals", path, "--bundle", bundle, "--features")[: int(change_s)]
        for path in (table, changed)
    )
    assert after == before


@pytest.mark.parametrize("full", [False, True])
def test_a_saved_run_replays_to_the_same_assessments(table, bundle, tmp_path, full):
    writer, live = RecordingWriter(tmp_path, video=full), []
    with Bed(Config(), load_bundle(bundle)) as bed:
        for sample in open_recording(None, [table]):
            writer.add(sample)
            if messages := bed.push(sample):
                writer.add_window(bed.monitor.latest.window)
                live.append(json.loads(encode(messages[0])))
    writer.close()
    assert len(live) == SECONDS
    assert records("--recording", tmp_path, "--bundle", bundle) == live


@pytest.mark.parametrize("full", [False, True])
def test_a_simulated_recording_replays_as_simulated(table, bundle, tmp_path, full):
    test_a_saved_run_replays_to_the_same_assessments(table, bundle, tmp_path, full)
    described = tmp_path / "recording.json"
    described.write_text(json.dumps(json.loads(described.read_text()) | {"simulated": True}))
    assert all(a["simulated"] for a in records("--recording", tmp_path, "--bundle", bundle))
    rows = dolor.analyse(tmp_path, bundle=bundle).windows
    scores = [a["score"] for a in records("--recording", tmp_path, "--bundle", bundle)]
    assert [row["score"] for row in rows] == scores


def test_a_subscriber_gets_the_alert_and_its_answer_is_obeyed(bundle, broker, tmp_path):
    nurse = broker.subscribe()
    slow = tmp_path / "long.csv"
    slow.write_text("time,eda\n" + "".join(_long_rise()))
    arguments = ["--signals", slow, "--bundle", bundle, "--broker", broker.url, "--speed", "60"]
    with subprocess.Popen([*DOLOR, *arguments, "--json"], stdout=subprocess.PIPE) as process:
        try:
            alert = nurse.wait_for("alert", event="raised", kind="pain")
            answer = {"command": "acknowledge", "id": alert["id"], "by": "nurse"}
            nurse.publish("dolor/bed1/command", answer)
            assert any(b'"event":"acknowledged"' in line for line in process.stdout)
            nurse.wait_for("assessment", state="pain_signs")
        finally:
            process.kill()


def _long_rise():
    times_s = np.arange(7200 * 8) / 8
    eda = body_signals(times_s, np.interp(times_s, [45, 50], [0, 2]))[0]
    return (f"{time_s},{value:.4f}\n" for time_s, value in zip(times_s, eda, strict=True))


def test_an_alert_raised_while_the_broker_is_down_comes_with_the_next_run(
    table, bundle, broker, tmp_path
):
    given = ("--signals", table, "--bundle", bundle, "--broker", broker.url)
    nurse = broker.subscribe()
    broker.stop()
    alerts = records(*given, "--state-dir", tmp_path, kind="alert")
    pain = next(alert for alert in alerts if alert["kind"] == "pain")
    broker.start()
    assert nurse.subscribed.wait(60)
    replay(*given, "--state-dir", tmp_path)
    nurse.wait_for("alert", id=pain["id"], event="raised")


def test_a_terminal_gets_a_progress_bar_and_no_heavy_library_is_loaded(table, bundle):
    ours, theirs = pty.openpty()
    heavy = {"pandas", "sklearn", "scipy.signal", "scipy.interpolate", "cv2", "paho"}
    script = (
        "import sys, termios, fcntl, struct; from dolor.cli import main;"
        "fcntl.ioctl(2, termios.TIOCSWINSZ, struct.pack('4H', 24, 80, 0, 0));"
        f"main(sys.argv[1:], standalone_mode=False); print({heavy} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, "replay", "--signals", table, "--bundle", bundle]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, check=True)
    assert f"/{SECONDS} s" in os.read(ours, 1 << 16).decode(errors="replace")
    assert done.stdout.endswith(b"set()\n")
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(
    ("option", "name", "cause"),
    [
        ("--video", "missing.mp4", "No such file"),
        ("--video", "empty.mp4", "empty"),
        ("--video", "text.mp4", "not a video"),
        ("--video", "unfinished.mp4", "unfinished"),
        ("--video", "table.csv", "--signals"),
        ("--video", "text.png", "not a picture"),
        ("--signals", "missing.csv", "No such file"),
        ("--signals", "whole.mp4", "--video"),
        ("--signals", "table.csv", "no eda, ecg or emg"),
        ("--signals", "pipe.csv", "not an ordinary file"),
        ("--config", "bed.toml", "colour"),
        ("--bundle", "text.mp4", ""),
        ("--recording", "table.csv", "not a folder from dolor record"),
        ("--annotate", "out.mp4", "no video"),
    ],
)
def test_bad_input_exits_2_with_one_line(table, tmp_path, option, name, cause):
    whole = write_video(tmp_path / "whole.mp4", [picture()] * 20).read_bytes()
    (tmp_path / "unfinished.mp4").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "empty.mp4").touch()
    for text in ("text.mp4", "text.png"):
        (tmp_path / text).write_text("not what it says\n" * 100)
    (tmp_path / "table.csv").write_text("time,height\n0,1\n1,2\n")
    (tmp_path / "bed.toml").write_text('[bed]\ncolour = "red"\n')
    os.mkfifo(tmp_path / "pipe.csv")
    others = ["--signals", table] if option in ("--config", "--bundle", "--annotate") else []
    command = [*DOLOR, option, name, *others]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    assert name in line
    assert cause in line
