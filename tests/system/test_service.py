"""`dolor run`, `check` and `record` as users start them, on fake hardware and a real Mosquitto."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys
import urllib.request
import uuid

import psutil
import pytest

from dolor.demo.simulation.patient import SimulatedPatient
from tests.support.broker import free_port, wait_until
from tests.support.cameras import is_alive
from tests.support.fakes.rig import PICAMERA, Rig, plain_scene

ALL_OK = dict.fromkeys(("face", "eda", "ecg", "emg"), "ok")


@pytest.fixture(scope="module")
def calm_face():
    patient = SimulatedPatient(script=[("calm", 10)], signals=False)
    frames = [type(s)(s.time_s, s.luma.copy()) for s in patient.samples(2) if hasattr(s, "luma")]
    return [*frames, *plain_scene()[1:]]


@pytest.fixture
def rig(tmp_path, calm_face):
    with Rig(tmp_path, calm_face) as made:
        yield made


def next_assessment(ward, **sensors):
    seen = len(ward.messages("assessment"))

    def matching():
        return [
            m for m in ward.messages("assessment")[seen:] if sensors.items() <= m["sensors"].items()
        ]

    return wait_until(matching)[0]


def test_the_service_runs_over_tls_through_sensor_failures_and_stops_cleanly(rig, secure_broker):
    port, ward = free_port(), secure_broker.subscribe(receipts=True)
    tables = PICAMERA, rig.chips(), secure_broker.toml("bed1"), "[alarms]\ntechnical_s = 2\n"
    rig.configure(*tables, device=f"metrics_port = {port}")
    address = f"dolor-test-{uuid.uuid4().hex}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{address}")
        systemd.settimeout(60)
        service = rig.start("run", NOTIFY_SOCKET=f"@{address}", JOURNAL_STREAM="8:1")
        assert systemd.recv(100) == b"READY=1"
        assert systemd.recv(100).startswith(b"WATCHDOG=1\n")
    assert not next_assessment(ward, **ALL_OK)["simulated"]

    rig.set("ecg-absent")
    rig.set("camera-hangs")
    rig.set("camera-absent")
    faults = {"face": "camera not responding", "ecg": "sensor not responding"}
    next_assessment(ward, **{**ALL_OK, **faults})
    assert ward.wait_for("alert", event="raised")["kind"] == "technical"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://127.0.0.1:{port}/metrics"
    ) as page:
        metrics = page.read().decode()
    for line in (
        'dolor_sensor_up{sensor="ecg"} 0.0',
        'dolor_sensor_up{sensor="eda"} 1.0',
        'dolor_state{state="cannot_assess"} 1.0',
        'dolor_alarms_total{kind="technical",priority="low"}',
        'dolor_unassessable_seconds_total{reason="camera not responding"}',
        'dolor_sensor_restarts_total{sensor="face"}',
        "dolor_outbox_messages ",
        "dolor_alarm_ack_seconds_count ",
        "dolor_model_info{version=",
    ):
        assert line in metrics
    rig.set("ecg-absent", False)
    rig.set("camera-absent", False)
    wait_until(lambda: rig.log.count("working again") >= 2)

    children = psutil.Process(service.pid).children(recursive=True)
    service.terminate()
    assert service.wait(60) == 0
    assert len(children) == 2
    assert not any(map(is_alive, children))
    wait_until(lambda: ward.messages("status")[-1]["status"] == "offline")
    times_s = [message["time"] for message in ward.messages("assessment")]
    assert times_s == list(range(int(times_s[0]), int(times_s[-1]) + 1))
    causes = [
        m["details"]["sensors"]["ecg"]["cause"]
        for m in ward.messages("status")
        if "sensors" in m["details"]
    ]
    assert any("address 0x49" in (cause or "") for cause in causes)
    assert "<4>ecg: sensor not responding (I2C bus" in rig.log
    assert len(rig.log.splitlines()) < 25


def test_with_every_sensor_dead_it_still_reports_and_a_kill_leaves_no_child(rig, broker):
    ward = broker.subscribe()
    rig.configure(PICAMERA, rig.chips(), broker.toml())
    for name in ("eda", "ecg", "emg"):
        rig.set(f"{name}-absent")
    rig.set("camera-hangs")
    service = rig.start("run")
    for _ in range(2):
        assessment = next_assessment(ward, eda="sensor not responding")
    assert assessment["score"] is None
    wait_until(lambda: not (rig.folder / "camera-hangs").exists())
    children = psutil.Process(service.pid).children()
    service.kill()
    assert len(children) == 2
    wait_until(lambda: not any(map(is_alive, children)))


def test_playback_loops_and_is_labelled(rig, broker):
    ward = broker.subscribe()
    rows = "".join(f"{n / 32},{5 + n % 32 / 100}\n" for n in range(64))
    (rig.folder / "skin.csv").write_text(f"time,eda\n{rows}")
    sources = '[camera]\nkind = "simulated"\n[sensors]\nkind = "playback"\nfiles = ["skin.csv"]\n'
    rig.configure(sources, broker.toml())
    rig.start("run")
    assert next_assessment(ward, face="ok", eda="ok")["simulated"]
    sensors = ward.messages("status")[-1]["details"]["sensors"]
    assert (sensors["face"]["source"], sensors["eda"]["source"]) == ("simulated", "playback")


def test_check_passes_a_good_device_and_stores_nothing(rig, secure_broker):
    secure_broker.subscribe()
    rig.configure(PICAMERA, rig.chips(), secure_broker.toml("bed1"))
    status = rig.start("check", "--json", "--seconds", "7").wait()
    verdicts = {finding["check"]: finding["verdict"] for finding in rig.output}
    expected = ["config", "permissions", "broker", "bundle", "face", "light", "blur"]
    expected += ["face size", "face angle", "eda contact", "ecg contact", "emg contact"]
    assert {name: verdicts[name] for name in expected} == dict.fromkeys(expected, "ok")
    assert {"clock", "frame rate", "ecg rate"} <= verdicts.keys()  # these depend on the machine
    assert status == any(finding["verdict"] == "fail" for finding in rig.output)
    assert not (rig.folder / "state").exists()


def test_check_names_each_failure_and_its_fix_after_a_preview(tmp_path, secure_broker):
    with Rig(tmp_path) as rig:
        rig.configure(PICAMERA, rig.chips(), secure_broker.toml("another-bed"))
        rig.set("ecg-absent")
        terminal, theirs = pty.openpty()
        command = [sys.executable, "-m", "dolor", "check", "--config", rig.config, "--json"]
        check = subprocess.Popen(
            [*command, "--preview", "--seconds", "7"],
            env={**os.environ, **rig.environment},
            stdout=subprocess.PIPE,
            stderr=theirs,
        )
        rig.callback(check.kill)
        os.close(theirs)
        screen = b""
        while b"Ctrl-C ends the preview" not in screen:
            screen += os.read(terminal, 1 << 16)
        check.send_signal(signal.SIGINT)
        while b"\x1b[?1049l" not in screen:
            screen += os.read(terminal, 1 << 16)
        findings = [json.loads(line) for line in check.communicate()[0].splitlines()]
        os.close(terminal)
    failed = {finding["check"]: finding for finding in findings if finding["verdict"] == "fail"}
    assert check.returncode == 1
    assert "▀".encode() in screen
    assert "Not authorized" in failed["broker"]["found"]
    assert "0x49" in failed["ecg"]["found"]
    assert "no face" in failed["face"]["found"]
    assert all(finding["fix"] for finding in findings if finding["verdict"] != "ok")


@pytest.mark.parametrize(("options", "seconds"), [(["--video"], 8), ([], 2)])
def test_a_recording_replays_to_the_live_assessments(rig, options, seconds):
    folder = rig.folder / "recording"
    rig.configure(PICAMERA, rig.chips())
    recording = rig.start("record", "--out", folder, "--seconds", str(seconds), "--json", *options)
    assert recording.wait() == 0, rig.log
    command = [sys.executable, "-m", "dolor", "replay", "--recording", folder, "--json"]
    replayed = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    assert [json.loads(line) for line in replayed] == rig.output
    assert len(replayed) == seconds
    stored_bytes = sum(file.stat().st_size for file in folder.iterdir())
    assert (stored_bytes > 320 * 240 * 2) == bool(options)


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ("", "dolor.toml: no sensor"),
        ('[camera]\nkind = "playback"\nfile = "gone.mp4"\n', "gone.mp4"),
    ],
)
def test_what_cannot_start_gives_one_line(rig, broker, tables, words):
    rig.configure(tables, broker.toml())
    assert rig.start("run").wait() == 2
    (line,) = rig.log.splitlines()
    assert words in line


@pytest.mark.parametrize(
    ("damage", "package"),
    [
        ("import cv2; del cv2.CascadeClassifier", "opencv-python-headless<"),
        ("import sys; sys.modules['ai_edge_litert'] = None", "ai-edge-litert"),
    ],
)
def test_a_broken_runtime_names_its_fix_before_any_picture_comes(rig, broker, damage, package):
    (rig.folder / "sitecustomize.py").write_text(damage)
    rig.configure(PICAMERA, broker.toml())  # which is not on the path here
    assert rig.start("run", PYTHONPATH=str(rig.folder)).wait() == 2
    (line,) = (line for line in rig.log.splitlines() if not line.startswith("INFO"))
    assert "pip install" in line
    assert package in line
