import json
import math
from contextlib import closing

import pytest
from msgspec.structs import replace

from dolor_ward import fhir
from dolor_ward.database import Database
from dolor_ward.history import History
from dolor_ward.rows import Alert, Entry, Event, Stay, TrendSpan
from tests.support.broker import wait_until
from tests.support.outbound import outbound_of, tables, ward_with
from tests.support.receivers import FhirStandIn, check_bundle

CALM = TrendSpan("bed1", 0, 60, "s", "no_signs", None, True, "confirmed", "adult", True, "m", False)
STAY = Stay("bed1", "s", 0, hospital_number="H-4711")
NOTE = '<script>[x](y)</script> "quoted" \\'


def exported(tmp_path, *rows):
    with closing(Database(tmp_path / "ward.db")) as database:
        with database.writing() as connection:
            for row in rows:
                connection.execute(*row.saved())
        content = b"".join(fhir.bundle_chunks(History(database), "bed1", 0, math.inf))
    check_bundle(bundle := json.loads(content))
    assert b"H-4711" not in content
    return [entry["resource"] for entry in bundle.get("entry", [])]


def parts(observation):
    return {
        part["code"]["coding"][0]["code"]: part.get("valueString", part.get("valueBoolean"))
        for part in observation["component"]
    }


def verdict(observation):
    return [found["coding"][0]["code"] for found in observation.get("interpretation", [])]


@pytest.mark.parametrize(
    "change",
    [{"can_alert": False}, {"baseline": "suspect"}, {"state": "care"}, {"state": "calibrating"}],
)
def test_only_what_is_calm_is_exported_as_calm(tmp_path, change):
    calm, other = exported(tmp_path, CALM, replace(CALM, start=60, end=70, **change))
    assert calm["valueCodeableConcept"]["text"] == "no signs"
    assert "dataAbsentReason" in other


def test_validated_takes_a_study_and_a_silent_study_exports_no_estimate(tmp_path):
    studied = replace(CALM, start=60, end=120, study="a study")
    silent = replace(CALM, start=500, end=560, state="pain_signs", silent=True)
    found = exported(tmp_path, CALM, studied, silent)
    assert [parts(observation)["validated"] for observation in found] == [False, True]


def test_everything_about_a_simulated_patient_is_labelled(tmp_path):
    spans = [replace(CALM, start=start, end=start + 60, simulated=True) for start in (0, 500)]
    event = Event("bed1", "a", 0, "raised", 9, "s", "pain", "low", "", None, simulated=True)
    entry = Entry("bed1", "k", 9, "s", "treatment", "")
    found = exported(tmp_path, replace(STAY, simulated=True), *spans, event, entry)
    assert [observation["meta"]["security"][0]["code"] for observation in found] == ["HTEST"] * 5


def test_a_mark_shows_on_its_own_alarm_and_signs_and_on_no_later_ones(tmp_path):
    signs = [replace(CALM, start=s, end=s + 20, state="pain_signs") for s in (100, 120, 140)]
    alarms = [Alert("bed1", "a", "s", "pain", 110), Alert("bed1", "b", "s", "pain", 158)]
    raised = [
        Event("bed1", a.id, 0, "raised", a.raised, "s", "pain", "low", "", None) for a in alarms
    ]
    mark = Entry("bed1", "k", 200, "s", "false", "nurse", alert="a")
    found = exported(tmp_path, STAY, *signs, *alarms, *raised, mark)
    marked = ["marked-false"]
    assert [verdict(observation) for observation in found] == [marked, marked, [], marked, [], []]
    struck = replace(mark, struck=300, struck_by="nurse", struck_why="wrong bed")
    assert not any(map(verdict, exported(tmp_path, struck)))


@pytest.fixture
def server():
    with FhirStandIn("s3cret") as running:
        yield running
    assert not running.invalid


def fhir_table(folder, server, token="s3cret\n"):
    (folder / "token").write_text(token)
    keys = {"url": server.url, "token_file": "token", "patient_system": "https://example.org/n"}
    return tables("fhir", keys)


def test_the_server_ends_up_with_what_the_export_holds_and_under_the_hospital_number(
    tmp_path, broker, beds, server
):
    with ward_with(tmp_path, broker, fhir_table(tmp_path, server)) as ward:
        nurse = ward.client()

        def post(action, **form):
            nurse.post(f"/beds/bed1/{action}", data=form).raise_for_status()

        beds.switch_on("bed1")
        beds.alive = set()
        beds.assess("bed1", "pain_signs", score=0.9)
        wait_until(lambda: server.having("pain-signs"))
        alarm = beds.raise_alarm()
        beds.assess("bed1")
        beds.tell(alarm, "acknowledged", "cleared")
        wait_until(lambda: len(server.having("pain-alarm")) == 3)
        post("mark", alert=alarm, verdict="false")
        post("note", kind="treatment", note=f"{NOTE}\x07")
        post("score", scale="NRS", total=7, key="wrong-score")
        wait_until(lambda: server.having("NRS"))
        post("strike", entry="wrong-score", why="wrong bed")
        wait_until(lambda: server.having("NRS")[0]["status"] == "entered-in-error")
        wait_until(lambda: all(verdict(found) for found in server.having("pain-alarm")))
        wait_until(lambda: any(verdict(found) for found in server.having("pain-signs")))
        post("command", command="admit", patient="same", hospital_number="H-4711")
        download = nurse.get("/beds/bed1/export?format=fhir&period=all").json()
        patient = {"system": "https://example.org/n", "value": "H-4711"}
        subject = {"subject": {"type": "Patient", "identifier": patient}}
        expected = {e["resource"]["id"]: e["resource"] | subject for e in download["entry"]}
        wait_until(lambda: {r["id"]: r for r in list(server.resources.values())} == expected)
    assert server.having("treatment")[0]["valueString"] == NOTE
    assert parts(server.having("NRS")[0])["struck-why"] == "wrong bed"
    assert [r["performer"] for r in server.having("pain-alarm") if "performer" in r] == [
        [{"display": "nurse"}]
    ]


def test_a_resource_that_is_refused_keeps_no_other_out(tmp_path, broker, beds, server):
    server.mode, server.dislikes = "refuse", lambda r: r["code"]["text"] == "Technical alarm"
    with ward_with(tmp_path, broker, fhir_table(tmp_path, server)) as ward:
        for kind in ("pain", "technical", "pain"):
            beds.raise_alarm(kind=kind)
        beds.wait_until_confirmed()
        server.mode = "accept"
        wait_until(lambda: len(server.having("pain-alarm")) == 2)
        wait_until(lambda: outbound_of(ward).reports()[0].fault == "it answered HTTP 422")
        assert [urgent for _, urgent in outbound_of(ward).problems()] == [False]
        form = {"receiver": "fhir"}
        assert ward.client().post("/notifications/discard", data=form).status_code == 403
        assert (
            ward.client("admin").post("/notifications/discard", data=form).text == "Discarded: 1."
        )
        wait_until(lambda: not outbound_of(ward).problems())


def test_a_renewed_token_is_used_at_once_and_is_never_shown(tmp_path, broker, beds, server, caplog):
    with ward_with(tmp_path, broker, fhir_table(tmp_path, server, "old-s3cret")) as ward:
        beds.raise_alarm()
        wait_until(outbound_of(ward).problems)
        page = ward.client("admin").get("/notifications").text
        assert "HTTP 401: check the token" in page
        (tmp_path / "token").write_text("s3cret")
        wait_until(lambda: server.having("pain-alarm"))
        assert (
            ward.client("admin").post("/notifications/test", data={"receiver": "fhir"}).is_success
        )
    assert "s3cret" not in page + caplog.text
