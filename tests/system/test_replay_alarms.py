"""The alarm records that scripts rely on, from `dolor replay --broker` in its own process."""

import json
import subprocess
import sys

from dolor.core.records import Window
from dolor.device.recording import RecordingWriter
from dolor_tools.train.save import save_bundle
from tests.support.beds import READINGS, stump_bundle

SCRIPT = (("calm", 35), ("pain", 15), ("calm", 30), ("pain", 15), ("calm", 30), ("absent", 70))
CALM_TO_THE_END = ("calm", 6000)


def test_answered_unanswered_and_technical_alarms(broker, tmp_path):
    writer = RecordingWriter(tmp_path / "faces", video=False)
    faces = [face for face, seconds in (*SCRIPT, CALM_TO_THE_END) for _ in range(seconds)]
    for second, face in enumerate(faces, 1):
        writer.add_window(Window(second, {"face": READINGS[face]}))
    writer.close()
    save_bundle(stump_bundle(), tmp_path / "stump.dolor")
    command = [sys.executable, "-m", "dolor", "replay", "--recording", tmp_path / "faces", "--json"]
    command += ["--bundle", tmp_path / "stump.dolor", "--broker", broker.url, "--speed", "100"]
    nurse = broker.subscribe(receipts=True)
    with (
        (tmp_path / "printed").open("w") as printed,
        subprocess.Popen([*command, "--bed", "b7"], stdout=printed) as process,
    ):
        try:
            first, second = (nurse.wait_for("alert", time=at_s)["id"] for at_s in (45, 90))
            technical = nurse.wait_for("alert", kind="technical", event="cleared")["id"]
            nurse.wait_for("alert", id=second, event="escalated")
            nurse.publish("dolor/b7/command", {"command": "acknowledge", "id": second, "by": "N"})
            nurse.wait_for("alert", id=second, event="cleared")
            nurse.wait_for("alert", id=first, event="reminded")
        finally:
            process.kill()
    assert nurse.wait_for("status", status="offline")["reason"] == "connection lost"

    def life(alert_id):
        events = {m["sequence"]: m for m in nurse.messages("alert", id=alert_id)}.values()
        return [(m["time"], m["event"], m["priority"]) for m in events]

    assert life(first)[:2] == [(45, "raised", "low"), (345, "escalated", "medium")]
    assert {event for _, event, _ in life(first)[2:]} == {"reminded"}
    answered = [event for _, event, _ in life(second) if event != "reminded"]
    assert answered == ["raised", "escalated", "acknowledged", "cleared"]
    assert life(technical) == [(186, "raised", "low"), (210, "cleared", "low")]
    lines = (tmp_path / "printed").read_text().splitlines()[:300]
    heard = [
        json.loads(m.payload) for m in nurse.raw if m.topic.endswith(("/alert", "/assessment"))
    ]
    assert all(json.loads(line) in heard for line in lines)
