"""The ward over HTTP, with a real Mosquitto and real beds."""

import csv
import io
import json
import signal
import sqlite3
import ssl
import subprocess
import sys

import httpx
import pytest
import trustme
from click.testing import CliRunner
from fhir.resources.R4B.bundle import Bundle

from dolor.cli import main
from dolor.core.records import Reading, Window
from dolor.device.recording import RecordingWriter, stamp
from dolor.replay.readers import stored
from dolor.replay.readers.stored import describe
from dolor_tools.data.importers import load_dataset
from tests.support.beds import ScriptedBed
from tests.support.broker import Broker, free_port, wait_until
from tests.support.wards import PASSWORD, ThreadedBed, running_ward


@pytest.fixture
def ward(tmp_path, broker):
    with running_ward(tmp_path, broker.settings()) as running:
        yield running


@pytest.fixture
def agent(broker, ward):
    with ThreadedBed(broker.settings()) as running:
        ward.wait_for("No signs")
        yield running


def ring(ward, agent) -> str:
    agent.face = "pain"
    return ward.wait_for("Pain alarm").alarms[0].ids[0]


def table(response: httpx.Response) -> list[dict]:
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def test_commands_reach_the_bed_and_are_logged_under_the_signed_in_name(ward, agent):
    nurse = ward.client()

    def command(name, **fields):
        return nurse.post("/beds/bed1/command", data={"command": name, "by": "other", **fields})

    assert command("confirm_baseline").is_success
    ward.wait_for("No signs")
    assert command("pause", minutes=16).status_code == 400
    assert command("received").status_code == 400
    assert command("pause", minutes=15).is_success
    assert ward.wait_for("Alarms paused").flags[0].startswith("Paused, 14:")
    refused = command("pause")
    assert (refused.status_code, refused.text) == (409, "bed1 refused: already paused.")
    assert command("resume").is_success and command("care", minutes=30).is_success
    wait_until(lambda: ward.tile().headline.startswith("Care mode, 29:"))
    rows = table(nurse.get("/beds/bed1/export?format=csv"))
    assert [(row["note"], row["by"]) for row in rows if row["type"] == "command"] == [
        (words, "nurse")
        for words in ("baseline confirmed", "alarms paused", "pause ended", "care mode started")
    ]


def test_a_score_is_checked_and_prompts_a_reassessment(ward, agent):
    nurse = ward.client()
    for total in ("9", "-1", "2.5", "", "many"):
        assert nurse.post("/beds/bed1/score", data={"scale": "CPOT", "total": total}).is_error
    assert "Reassess at" in nurse.post("/beds/bed1/score", data={"scale": "CPOT", "total": 3}).text
    assert ward.tile().headline == "Scored as in pain"
    assert nurse.post("/beds/bed1/note", data={"kind": "treatment"}).is_success
    ward.station.beds["bed1"].chart.to_reassess.time -= 1801
    assert ward.tile().headline == "Reassess now"
    assert nurse.post("/beds/bed1/score", data={"scale": "CPOT", "total": 0}).is_success
    assert ward.tile().flags == ["Baseline unconfirmed"]


def test_an_alert_is_confirmed_only_once_it_is_stored_but_shown_at_once(broker, ward, agent):
    commands = broker.subscribe("dolor/+/command")
    blocker = sqlite3.connect(ward.path)
    blocker.execute("BEGIN IMMEDIATE")
    alert_id = ring(ward, agent)
    wait_until(lambda: ward.station.recorder.failure)
    assert not commands.raw and agent.bed.outbox_size == 1
    blocker.rollback()
    commands.wait_for("command", command="received", id=alert_id, event="raised")
    assert blocker.execute("SELECT id FROM alert_events").fetchall() == [(alert_id,)]
    wait_until(lambda: agent.bed.outbox_size == 0)


def test_no_alert_is_lost_or_doubled_across_restarts_of_ward_and_broker(broker, ward):
    with ScriptedBed(broker.settings()) as bed:
        bed.play(calm=30, pain=10)
        ward.wait_for("Pain alarm")
        wait_until(lambda: bed.outbox_size == 0)
        ward.stop()
        bed.play(calm=30, pain=10)
        broker.stop()
        bed.play(calm=30, pain=10)
        ward.start(connected=False)
        assert len(ward.tile().alarms[0].ids) == 1  # from its own disk
        broker.start()
        wait_until(lambda: bed.outbox_size == 0)
        raised = [e.id for e in ward.station.history.events("bed1", 0) if e.event == "raised"]
        assert sorted(raised) == sorted(alarm.id for alarm in bed.alarms if alarm.kind == "pain")
        assert sorted(ward.tile().alarms[0].ids) == sorted(raised) and len(raised) == 3


def test_an_unreachable_bed_is_answered_here_only_and_rings_again_on_return(broker, ward, tmp_path):
    with ThreadedBed(broker.settings(), state_dir=tmp_path) as agent:
        alert_id = ring(ward, agent)
    wait_until(lambda: "Now: not monitored" in ward.tile().flags)
    assert "unanswered" in ward.client("admin").post("/beds/bed1/remove").text
    answer = ward.client().post("/beds/bed1/acknowledge", data={"alerts": alert_id})
    assert "here only" in answer.text and ward.tile().headline == "Not monitored"
    with ScriptedBed(broker.settings(), state_dir=tmp_path):
        wait_until(lambda: ward.tile().alarms)


def test_the_csv_fhir_marks_and_labels_all_tell_what_nurses_entered(ward, agent, tmp_path):
    nurse = ward.client()
    alert_id = ring(ward, agent)
    assert nurse.post("/beds/bed1/mark", data={"alert": alert_id, "verdict": "false"}).is_success
    assert agent.bed.alarms[0].false_alarm
    note = '=HYPERLINK("x"),\n<b>é'
    nurse.post("/beds/bed1/note", data={"kind": "note", "note": note})
    nurse.post("/beds/bed1/score", data={"scale": "NRS", "total": 0})
    nurse.post("/beds/bed1/score", data={"scale": "N-PASS sedation", "total": -3})
    agent.face = "absent"
    wait_until(lambda: ward.station.beds["bed1"].assessment.reason == "no face")

    rows = table(nurse.get("/beds/bed1/export?format=csv"))
    assert [row["start"] for row in rows] == sorted(row["start"] for row in rows)
    assert [row["note"] for row in rows if row["type"] == "note"] == [f"'{note}"]
    assert [row["total"] for row in rows if row["type"] == "score"] == ["0", "-3"]
    assert [row["alert_id"] for row in rows if row["type"] == "marked_false"] == [alert_id]

    content = nurse.get("/beds/bed1/export?format=fhir&period=all").content
    Bundle.model_validate_json(content)
    observations = [entry["resource"] for entry in json.loads(content)["entry"]]
    estimates = [found for found in observations if "effectivePeriod" in found]
    reported, sedation = (found for found in observations if "valueInteger" in found)
    assert len({observation["id"] for observation in observations}) == len(observations)
    for estimate in estimates:
        assert estimate["status"] == "preliminary" and "loinc" not in json.dumps(estimate)
        assert {"subject", "device", "effectivePeriod"} <= set(estimate)
        assert ("dataAbsentReason" in estimate) != ("valueCodeableConcept" in estimate)
    assert estimates[-1]["dataAbsentReason"]["text"] == "no face"
    assert (reported["code"]["coding"][0]["code"], reported["valueInteger"]) == ("72514-3", 0)
    assert "loinc" not in json.dumps(sedation)

    marks = table(nurse.get("/beds/bed1/export?format=marks"))
    assert [mark["label"] for mark in marks] == ["none", "none"]
    for name, bed in (("this", "bed1"), ("next", "bed2")):
        stamp(about := stored.Description(bed=bed), 100)  # so it began 100 s ago
        writer = RecordingWriter(tmp_path / "set" / name, False, about)
        for second in range(1, 400):
            writer.add_window(Window(second, {"face": Reading(None, "no face")}))
        writer.close()
    (tmp_path / "ward.toml").write_text("")
    arguments = ["ward", "--config", str(tmp_path / "ward.toml"), "labels", str(tmp_path / "set")]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    assert CliRunner().invoke(main, arguments).exit_code == 2  # it will not overwrite
    scored, false_alarm = load_dataset(tmp_path / "set").rows
    assert (scored.features.name, scored.end_s - scored.start_s) == ("this", pytest.approx(60))
    began = describe(tmp_path / "set" / "this").started_at
    raised = ward.station.history.alert("bed1", alert_id).raised
    assert false_alarm.end_s == pytest.approx(raised - began, abs=0.1)


def test_an_empty_history_is_a_valid_bundle(tmp_path, broker):
    with running_ward(tmp_path, broker.settings(), beds={"bed1": "Bed 1"}) as ward:
        nurse = ward.client()
        assert Bundle.model_validate_json(nurse.get("/beds/bed1/export?format=fhir").text)
        assert "Not monitored" in nurse.get("/handover").text
        assert nurse.get("/beds/bed1").is_success


def test_the_command_serves_over_tls_behind_the_shipped_broker_rules(
    tmp_path, secure_broker: Broker
):
    authority, port = trustme.CA(), free_port()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "a.pem"
    )
    server = f'[server]\nport = {port}\ncert_file = "a.pem"\nkey_file = "a.pem"\n'
    (tmp_path / "ward.toml").write_text(server + secure_broker.toml("ward"))
    arguments = ["ward", "--config", str(tmp_path / "ward.toml")]
    CliRunner().invoke(main, [*arguments, "user", "add", "Kim", "--role", "nurse"], PASSWORD)
    context = ssl.create_default_context()
    authority.configure_trust(context)
    client = httpx.Client(base_url=f"https://127.0.0.1:{port}", verify=context, timeout=60)
    with subprocess.Popen([sys.executable, "-m", "dolor", *arguments]) as process:
        try:
            with ScriptedBed(secure_broker.settings("bed1")) as bed:
                bed.play(calm=30, pain=10)
                wait_until(lambda: bed.outbox_size == 0)
            assert "cannot listen" in CliRunner().invoke(main, arguments).stderr
            signed_in = client.post("/sign-in", data={"name": "Kim", "password": PASSWORD})
            assert "Secure" in signed_in.headers["set-cookie"]
            assert "Not answered" in client.get("/beds/bed1").text
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
