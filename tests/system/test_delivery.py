"""A bed and a real Mosquitto."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import jinja2
import jsonschema
import psutil
import pytest

from dolor.device.mqtt import delivery, link
from dolor.protocol import messages, schemas
from tests.support.beds import ScriptedBed, alerts_in, python_with_beds, raise_pain
from tests.support.broker import Broker, wait_until

ROOT = Path(__file__).parents[2]
COMMANDS = "dolor/bed1/command"


def poll_until(bed, condition):
    return wait_until(lambda: (bed.push(None), condition())[1])


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_subscriber_gets_all_of_a_fast_replay_over_tls(secure_broker, protocol):
    ward = secure_broker.subscribe()
    with ScriptedBed(secure_broker.settings("bed1", protocol=protocol)) as bed:
        sent = bed.play(calm=1500, pain=10)
    ward.wait_for("status", status="offline", reason="stopped")
    assert ward.messages("status")[0]["status"] == "online"
    got = {m.payload: m.qos for m in ward.raw}
    assert all(messages.encode(message) in got for message in sent)
    assert got[messages.encode(sent[-1])] == 1


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_commands_are_obeyed_and_answered_unless_retained(broker, protocol):
    ward = broker.subscribe()
    ward.publish(COMMANDS, {"command": "discharge", "by": "old"}, retain=True)
    with ScriptedBed(broker.settings(protocol=protocol)) as bed:
        assert "retained" in ward.wait_for("reply", ok=False, by="old")["reason"]
        raised = raise_pain(bed)
        ward.publish(COMMANDS, b"\xff{")
        assert "malformed" in ward.wait_for("reply", ok=False, command=None)["reason"]
        for _ in range(2):
            ward.publish(COMMANDS, {"command": "acknowledge", "id": raised.id, "by": "n"})
        poll_until(bed, lambda: ward.messages("reply", reason="already acknowledged"))
        assert len(ward.messages("reply", ok=True)) == 1
        ward.wait_for("alert", id=raised.id, event="acknowledged", by="n")
        wait_until(lambda: ward.messages("status")[-1]["log"])


def test_version_5_refuses_a_command_retained_while_connected(broker):
    ward = broker.subscribe()
    with ScriptedBed(broker.settings()):
        ward.wait_for("status", status="online")
        ward.publish(COMMANDS, {"command": "pause", "by": "n"}, retain=True)
        assert "retained" in ward.wait_for("reply", ok=False)["reason"]


def test_with_no_receipt_it_resends_and_alarms_until_one_comes(broker, caplog):
    ward = broker.subscribe()
    with ScriptedBed(broker.settings(receipt_timeout_s=0.6)) as bed:
        raised = raise_pain(bed)
        alarm = poll_until(bed, lambda: ward.messages("alert", cause="delivery"))[0]
        assert bed.delivery_failing
        assert "no receiver has confirmed" in alarm["reason"]
        assert alarm["reason"] in caplog.text
        wait_until(lambda: ward.messages("status")[-1]["delivery"]["failing"])
        copies = wait_until(lambda: ward.messages("alert", id=raised.id)[1:])
        assert copies[0] == json.loads(messages.encode(raised))
        ward.receipts = True
        poll_until(bed, lambda: ward.messages("alert", id=alarm["id"], event="cleared"))
        poll_until(bed, lambda: not bed.outbox_size and not bed.delivery_failing)


def test_hours_of_patient_time_are_not_thirty_real_seconds(broker):
    with ScriptedBed(broker.settings(receipt_timeout_s=600)) as bed:
        assert {a.kind for a in alerts_in(bed.play(calm=30, pain=2000))} == {"pain"}
        assert not bed.delivery_failing


def test_the_brokers_word_counts_where_the_config_says_so(broker):
    with ScriptedBed(broker.settings(receipts="broker")) as bed:
        raise_pain(bed)
        wait_until(lambda: not bed.outbox_size)


@pytest.mark.parametrize("receipts", ["receiver", "broker"])
def test_an_alert_that_the_rules_deny_is_kept_and_reported(secure_broker, receipts):
    rules = secure_broker.acl_path.read_text()
    secure_broker.stop()
    secure_broker.acl_path.write_text(rules.replace("pattern write dolor/%u/alert", ""))
    secure_broker.start()
    settings = secure_broker.settings("bed1", receipts=receipts, receipt_timeout_s=3)
    with ScriptedBed(settings) as bed:
        raise_pain(bed)
        wait_until(lambda: "not authorised" in (bed.status().delivery.reason or ""))
        assert bed.outbox_size >= 1
        secure_broker.stop()
        secure_broker.acl_path.write_text(rules)
        secure_broker.start()
        secure_broker.subscribe(receipts=True)
        wait_until(lambda: not bed.outbox_size)


def test_a_bed_with_another_beds_certificate_alarms_before_any_alert_is_due(secure_broker):
    with ScriptedBed(secure_broker.settings("bed2")) as bed:
        [alarm] = wait_until(lambda: bed.push(None))
        assert alarm.reason == "the broker refuses this bed's status: not authorised"


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("puback", [b"\x40\x01\x00", b"\x40\x03\x00\x02\x07"])
def test_a_malformed_acknowledgement_loses_nothing(broker, puback):
    broker.stop()
    with ScriptedBed(broker.settings(receipts="broker")) as bed:
        raised = raise_pain(bed)
        with socket.create_server(("127.0.0.1", broker.port)) as fake:
            connection, _ = fake.accept()
        with connection:
            connection.recv(4096)
            connection.sendall(b"\x20\x03\x00\x00\x00")  # CONNACK
            seen = b""
            while raised.id.encode() not in seen:
                seen += connection.recv(4096)
            session = bed.link.session
            connection.sendall(puback)
            assert session.ended.wait(60)
        assert bed.outbox_size == 1
        broker.start()
        wait_until(lambda: not bed.outbox_size)
        broker.subscribe().wait_for("status", status="online")


def test_it_starts_before_the_broker_and_outlasts_its_restarts(broker):
    broker.stop()
    with ScriptedBed(broker.settings(receipt_timeout_s=1)) as bed:
        for _ in range(2):
            raised = raise_pain(bed)
            wait_until(lambda: "cannot reach the broker" in (bed.status().delivery.reason or ""))
            broker.start()
            ward = broker.subscribe(receipts=True)
            ward.wait_for("alert", id=raised.id)
            ward.wait_for("status", status="online")
            wait_until(lambda: not bed.outbox_size)
            assert ward.messages("assessment") == []
            ward.close()
            broker.stop()
            wait_until(lambda: not bed.link.connected)
        assert bed.status().delivery.dropped_assessments == 80


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_failing_callback_or_a_dead_network_thread_does_not_end_delivery(broker):
    ward = broker.subscribe(receipts=True)
    with ScriptedBed(broker.settings()) as bed:
        bed.link.subscribe("fails", lambda payload: 1 / 0)
        bed.link.subscribe("kills", lambda payload: sys.exit())
        for _ in range(2):
            session = wait_until(lambda: bed.link.session)
            raised = raise_pain(bed)
            ward.wait_for("alert", id=raised.id)
            wait_until(lambda: not bed.outbox_size)
            ward.publish("dolor/bed1/fails", "x")
            ward.publish("dolor/bed1/kills", "x")
            assert session.ended.wait(60)
        wait_until(lambda: bed.link.connected and ward.messages("status")[-1]["status"] == "online")


def test_reconnecting_leaks_no_descriptor(broker, monkeypatch):
    monkeypatch.setattr(link, "MAX_RECONNECT_DELAY_S", 0.02)
    with ScriptedBed(broker.settings()) as bed:
        wait_until(lambda: bed.link.connected)
        before = psutil.Process().num_fds()
        for _ in range(10):
            broker.stop()
            wait_until(lambda: not bed.link.connected)
            broker.start()
            wait_until(lambda: bed.link.connected)
        assert psutil.Process().num_fds() <= before + 3


def test_a_frozen_broker_holds_up_neither_scoring_nor_closing(broker, monkeypatch):
    monkeypatch.setattr(delivery, "STALL_S", 0.2)
    monkeypatch.setattr(link, "STALL_S", 0.2)
    with ScriptedBed(broker.settings(outbox_limit=10)) as bed:
        wait_until(lambda: bed.link.connected)
        session = bed.link.session
        broker.freeze()
        while bed.link.stream("assessment", b"x" * 10_000):  # fill the kernel's buffers
            pass
        for _ in range(20):
            raise_pain(bed)
        health = bed.status().delivery
        assert health.outbox == 10
        assert health.dropped_assessments > 0
        assert health.dropped_alerts >= 10
        assert len(session.unwritten) <= link.MAX_UNWRITTEN


def test_statuses_do_not_pile_up_behind_a_frozen_broker(broker):
    ward = broker.subscribe()
    with ScriptedBed(broker.settings()) as bed:
        ward.wait_for("status", status="online")
        broker.freeze()
        for number in range(20):
            bed.details["number"] = number
            bed.publish_status()
            time.sleep(0.02)
        broker.thaw()
        ward.wait_for("status", details={"number": 19})
        assert len(ward.messages("status")) <= 5


def test_a_killed_bed_shows_offline_and_sends_its_alert_after_a_restart(broker, tmp_path):
    ward = broker.subscribe()
    code = (
        "bed = ScriptedBed(MqttSettings(broker=sys.argv[1]), Path(sys.argv[2]))\n"
        "print(bed.play(calm=30, pain=10)[-1].id, flush=True); import time; time.sleep(600)"
    )
    with python_with_beds(code, broker.url, str(tmp_path)) as child:
        try:
            alert_id = child.stdout.readline().strip()
            ward.wait_for("status", status="online")
        finally:
            child.kill()
    ward.wait_for("status", status="offline", reason="connection lost")
    late = broker.subscribe()
    late.wait_for("status", status="offline")
    with ScriptedBed(broker.settings(), tmp_path) as bed:
        late.wait_for("alert", id=alert_id, event="raised")
        assert bed.play(pain=1)[0].state == "pain_signs"
        assert [alarm.id for alarm in bed.alarms] == [alert_id]


def test_a_jump_of_the_wall_clock_moves_no_timer(broker, monkeypatch):
    real_time = time.time
    with ScriptedBed(broker.settings(receipt_timeout_s=600)) as bed:
        raised, later = raise_pain(bed), []
        for jump_s in (86400, -86400):
            monkeypatch.setattr(time, "time", lambda jump_s=jump_s: real_time() + jump_s)
            later += alerts_in(bed.play(pain=150))
        assert [(a.event, a.time - raised.time) for a in later] == [("escalated", 300)]
        assert not bed.delivery_failing
    monkeypatch.setattr(time, "time", lambda: 0.0)
    assert raise_pain(ScriptedBed()).id != raise_pain(ScriptedBed()).id


def test_the_shipped_rules_confine_each_name(secure_broker):
    names = ("bed1", "bed2", "ward", "deploy", "homeassistant")
    clients = {name: secure_broker.subscribe("#", name) for name in names}
    readers = {
        ("bed1", "dolor/bed1/alert"): {"ward", "homeassistant"},
        ("bed1", "dolor/bed1/model/state"): {"deploy"},
        ("bed1", "homeassistant/device/dolor_bed1/config"): {"homeassistant"},
        ("homeassistant", "homeassistant/status"): set(names),
        ("ward", "dolor/bed1/command"): {"bed1"},
        ("deploy", "dolor/bed1/model/order"): {"bed1"},
    }
    for name, client in clients.items():
        for _, topic in readers:
            client.publish(topic, name)
    for client in clients.values():
        client.publish("flush", "")  # its answer follows whatever was sent to this client before
    got = {}
    for name, client in clients.items():
        for message in client.raw:
            got.setdefault((message.payload.decode(), message.topic), set()).add(name)
    assert got == readers


@pytest.mark.parametrize("missing", [("ca_file",), ("cert_file", "key_file")])
def test_tls_fails_unless_both_ends_are_trusted(secure_broker, missing):
    with ScriptedBed(secure_broker.settings("bed1", **dict.fromkeys(missing))) as bed:
        fault = wait_until(lambda: bed.link.fault)
        assert not bed.link.connected
        assert "cert_file" in missing or "certificate verify failed" in fault


def test_a_password_is_read_from_its_file(broker, tmp_path):
    passwords, secret = tmp_path / "passwords", tmp_path / "secret"
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "bed1", "sésame"], check=True)
    secret.write_text("wrong")
    rules = f"allow_anonymous false\npassword_file {passwords}\n"
    with Broker(tmp_path, extra_config=rules) as guarded:
        settings = guarded.settings(username="bed1", password_file=str(secret))
        with ScriptedBed(settings) as bed:
            wait_until(lambda: bed.link.fault == "not authorised")
            secret.write_bytes("sésame\r\n".encode("utf-8-sig"))
            wait_until(lambda: bed.link.connected)


def test_home_assistant_is_told_again_when_it_starts_and_can_read_every_message(secure_broker):
    home = secure_broker.subscribe("#", "homeassistant")
    with ScriptedBed(secure_broker.settings("bed1", home_assistant=True)) as bed:
        config = home.wait_for("device/dolor_bed1/config")
        home.publish("homeassistant/status", "online")
        wait_until(lambda: len(home.messages("config")) == 2)
        raise_pain(bed)
        wait_until(lambda: any(s["alarms"] for s in home.messages("bed1/status")))
    shown = {}
    for name, entity in config["components"].items():
        template = jinja2.Template(entity["value_template"], undefined=jinja2.StrictUndefined)
        topic = entity.get("state_topic", config["state_topic"])
        payloads = [json.loads(m.payload) for m in home.raw if m.topic == topic]
        shown[name] = {template.render(value_json=payload) for payload in payloads}
    assert shown["state"] == {"calibrating", "no_signs", "pain_signs"}
    assert (shown["pain"], shown["technical"]) == ({"ON", "OFF"}, {"OFF"})
    assert {"None", "0.9"} < shown["score"]
    assert shown["reason"] == {"", "brow lowered"}


def test_real_messages_fit_the_published_schemas(broker):
    ward = broker.subscribe(receipts=True)
    with ScriptedBed(broker.settings()) as bed:
        raised = raise_pain(bed)
        ward.publish(COMMANDS, messages.encode(messages.Acknowledge(by="n", id=raised.id)))
        for name in ("pause", "resume", "care", "end_care", "confirm_baseline", "discharge"):
            bed.play(absent=15)
            ward.publish(COMMANDS, {"command": name, "by": "n"})
            poll_until(bed, lambda name=name: ward.messages("reply", command=name, ok=True))
    ward.wait_for("status", status="offline")
    for subtopic in schemas.PAYLOADS:
        published = json.loads((ROOT / "docs" / "schemas" / f"{subtopic}.json").read_text())
        assert published == json.loads(json.dumps(schemas.schema(subtopic)))
        validator = jsonschema.Draft202012Validator(published)
        assert ward.messages(subtopic)
        for message in ward.messages(subtopic):
            validator.validate(message)
        assert not validator.is_valid({**message, "type": "other", "command": "other"})


def test_a_bed_with_no_broker_and_no_state_imports_neither_paho_nor_sqlite():
    code = "ScriptedBed().play(calm=30, pain=10); print({'paho', 'sqlite3'} & set(sys.modules))"
    assert python_with_beds(code).communicate()[0] == "set()\n"
