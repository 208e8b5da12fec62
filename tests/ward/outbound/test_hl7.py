import ssl

import hl7
import pytest
import trustme
from hl7apy.consts import VALIDATION_LEVEL
from hl7apy.parser import parse_segment
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from dolor_ward.outbound import mllp, pcd04
from dolor_ward.outbound.courier import UndeliveredError
from dolor_ward.outbound.mllp import MllpClient
from dolor_ward.outbound.settings import Hl7Settings
from dolor_ward.rows import Event
from dolor_ward.words import one_line
from tests.support.broker import wait_until
from tests.support.outbound import outbound_of, tables, ward_with
from tests.support.receivers import MllpServer, Webhook

RAISED = Event("bed1", "a1", 0, "raised", 1e9, "s1", "pain", "low", "brow lowered", None)


def report(event=RAISED, number="", name="Bed 1"):
    return pcd04.report(event, number, "Ward", name, Hl7Settings("127.0.0.1"), 1e9 + 1)


def facets(message):
    return [str(segment[5]) for segment in message.segments("OBX")[3:]]


@pytest.fixture
def server():
    with MllpServer() as running:
        yield running


def hl7_table(server, **more):
    return tables("hl7", {"host": "127.0.0.1", "port": server.port, **more})


def test_late_news_of_an_alarm_that_has_ended_does_not_open_it_again(tmp_path, broker, server):
    events = RAISED, replace(RAISED, event="cleared"), replace(RAISED, event="reminded", sequence=1)
    with ward_with(tmp_path, broker, hl7_table(server)) as ward:
        ward.station.recorder.write((event.saved() for event in events), lambda: None)
        states = [facets(message)[:2] for message in server.wait_for(3)]
    assert states == [["start", "active"], ["end", "inactive"], ["update", "inactive"]]


def test_each_event_of_an_alarm_is_a_report_in_order_under_the_hospital_number(
    tmp_path, broker, beds, server
):
    with ward_with(tmp_path, broker, hl7_table(server, facility="GENERAL")) as ward:
        beds.switch_on("bed1")
        wait_until(lambda: ward.station.beds.get("bed1"))
        beds.alive = set()
        admission = {"command": "admit", "patient": "same", "hospital_number": "H^47"}
        ward.client().post("/beds/bed1/command", data=admission).raise_for_status()
        alarm = beds.raise_alarm()
        beds.tell(alarm, "paused", "resumed", "escalated", "acknowledged", "cleared")
        messages = server.wait_for(6)
    assert [facets(message) for message in messages] == [
        ["start", "active", "enabled", "PL", "SP"],
        ["update", "active", "alarm-paused", "PL", "SP"],
        ["update", "active", "enabled", "PL", "SP"],
        ["escalate", "active", "enabled", "PM", "SP"],
        ["update", "active", "alert-acknowledged", "PM", "SP"],
        ["end", "inactive", "enabled", "PM", "SP"],
    ]
    assert messages[0]["OBR.F3.R1.C1"] == alarm
    assert {message["OBR.F29.R1.C2.S1"] for message in messages[1:]} == {alarm}
    assert len({message["MSH.F10"] for message in messages}) == 6
    assert {str(message.segment("MSH")[9]) for message in messages} == {"ORU^R40^ORU_R40"}
    assert {message["PID.F3.R1.C1"] for message in messages} == {"H^47"}
    assert server.connections == 1


@pytest.mark.parametrize("kind", ["pain", "technical"])
def test_every_segment_is_valid_hl7_and_says_what_is_simulated_or_unvalidated(kind):
    text = report(replace(RAISED, kind=kind, simulated=True, active=False, event="reminded"))
    for line in text.splitlines():
        parse_segment(line, version="2.6", validation_level=VALIDATION_LEVEL.STRICT).validate()
    message = hl7.parse(text)
    assert (message["MSH.F11"], facets(message)[1]) == ("T", "latched")
    assert message["OBX2.F14"] == "20010909014640.000+0000"
    assert "SIMULATED Bed 1" in text
    assert ("unvalidated model" in text) == (kind == "pain")
    assert "unvalidated" not in report(replace(RAISED, study="a study"))


@settings(max_examples=40)
@given(st.text(st.sampled_from('|^~\\&#EFX.br \r\n\x0b\x1cé"'), min_size=1).filter(one_line))
@example("\\F\\ \\.br\\\rOBX|9|")
def test_names_and_reasons_stay_text(text):
    message = hl7.parse(report(replace(RAISED, reason=text, by=text, study="s"), text, text))
    plain = one_line(text)
    assert [str(segment[0]) for segment in message] == ["MSH", "PID", "PV1", "OBR", *["OBX"] * 8]
    assert message["PID.F3.R1.C1"] == plain
    assert message["OBX2.F5"] == one_line(f"{text}: pain alarm raised by {text}: {text}")


def test_a_refused_report_holds_back_only_its_own_alarm_and_shows(tmp_path, broker, beds, server):
    server.dislikes = lambda message: message["PV1.F3.R1.C3"] == "bed1"
    with ward_with(tmp_path, broker, hl7_table(server)) as ward:
        beds.tell(beds.raise_alarm("bed1"), "acknowledged", "cleared")
        other = beds.raise_alarm("bed2", "technical")
        assert server.wait_for()[0]["OBR.F3.R1.C1"] == other
        assert wait_until(lambda: outbound_of(ward).reports()[0].fault) == "it answered AR"
        server.dislikes = lambda message: False
        assert [facets(message)[0] for message in server.wait_for(4)[1:]] == [
            "start",
            "update",
            "end",
        ]
        wait_until(lambda: not outbound_of(ward).problems())


def test_only_an_acknowledgement_of_this_very_report_counts(server, monkeypatch):
    monkeypatch.setattr(mllp, "TIMEOUT_S", 0.5)
    client = MllpClient("127.0.0.1", server.port, None)
    with pytest.raises(UndeliveredError, match="no answer in time"):
        client.send(report(), "another id")
    with Webhook() as web, pytest.raises(UndeliveredError):
        MllpClient("127.0.0.1", web.port, None).send(report() + "\n\n", "an id")


def test_a_connection_that_was_closed_while_idle_is_no_failure(server):
    client = MllpClient("127.0.0.1", server.port, None)
    for _ in range(2):
        client.send(report(), pcd04.control_id(RAISED))
        server.stop()
        server.start()
    client.close()
    assert len(server.received) == 2


def test_with_tls_each_side_checks_the_other(tmp_path, broker, beds):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    ours = authority.issue_cert("ward.example.org").private_key_and_cert_chain_pem
    ours.write_to_path(tmp_path / "ward.pem")
    with MllpServer(context) as server:
        with ward_with(tmp_path, broker, hl7_table(server, tls=True)) as ward:
            beds.raise_alarm()
            fault = wait_until(lambda: outbound_of(ward).reports()[0].fault)
            assert (fault, server.received) == ("its certificate is not trusted", [])
        trusting = hl7_table(server, tls=True, ca_file="ca.pem", cert_file="ward.pem")
        with ward_with(tmp_path, broker, trusting):
            assert facets(server.wait_for()[0])[0] == "start"
