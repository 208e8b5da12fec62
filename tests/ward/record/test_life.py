"""The record over any life of a bed, against a plain list of what happened to whom."""

import json
import re
import shutil
import tempfile
import uuid
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tests.support.sandbox import DAY_S, EPOCH, Sandbox

JUMPS_S = st.sampled_from([-40 * DAY_S, -3600, -20, 20, 3600, 40 * DAY_S])
KINDS = ("score", "treatment", "note")
ward_runs = precondition(lambda self: self.box.station is not None)


@dataclass
class Occupant:
    left_s: float = float("inf")
    stay: str | None = None  # as the ward calls them
    entries: dict[str, str] = field(default_factory=dict)  # the CSV's type, by a unique note


def tags_in(text: str) -> Counter:
    return Counter(re.findall(r"tag-\w+", text))


def struck_in(html: str) -> set[str]:
    return set(tags_in(" ".join(re.findall(r"<s>.*?</s>", html, re.DOTALL))))


class Life(RuleBasedStateMachine):
    def __init__(self) -> None:
        super().__init__()
        self.box = Sandbox(Path(tempfile.mkdtemp()))
        self.patients = [Occupant()]
        self.requests: list[tuple[str, dict]] = []
        self.lost: set[str] = set()  # alarms that went with a card before the ward heard of them
        self.ward_errors_s = {0.0}
        self.is_heard = False  # whether the ward has had a status since the bed's power-up
        self.is_in_step = True  # False from a jump of the ward's clock until that status
        self.is_timed = False  # whether this run of the ward knows the bed's present uptime
        self.lacks_uptime = False  # whether an undelivered discharge is not known by that uptime

    def post(self, action: str, **fields) -> None:
        state = self.box.state
        fields |= {"key": uuid.uuid4().hex, "stay": state.stay.id if state.stay.began else ""}
        self.box.post(action, **fields).raise_for_status()
        self.requests.append((action, fields))

    def play(self, **seconds: int) -> None:
        self.box.play(**seconds)
        if self.box.is_connected:
            self.is_heard = self.is_in_step = self.is_timed = True

    @rule()
    def rest(self):
        self.play(calm=4)

    @rule()
    def hurt(self):
        self.play(calm=32, pain=11)

    @ward_runs
    @rule(kind=st.sampled_from(KINDS), total=st.sampled_from(["0", "05"]))
    def enter(self, kind, total):
        note = f"tag-{uuid.uuid4().hex}"
        action = "score" if kind == "score" else "note"
        self.post(action, kind=kind, scale="NRS", total=total, note=note)
        self.patients[-1].entries[note] = kind

    @precondition(lambda self: self.box.station and any(p.entries for p in self.patients))
    @rule(choice=st.integers(0, 99))
    def strike_out(self, choice):
        entered = [(patient, note) for patient in self.patients for note in patient.entries]
        patient, note = entered[choice % len(entered)]
        key = next(fields["key"] for _, fields in self.requests if fields.get("note") == note)
        self.post("strike", entry=key, why="wrong")
        patient.entries[note] = "struck_" + patient.entries[note].removeprefix("struck_")

    @precondition(lambda self: self.box.station and self.requests)
    @rule(choice=st.integers(0, 99))
    def repeat_a_request(self, choice):
        action, fields = self.requests[-1 - choice % len(self.requests)]
        assert self.box.post(action, **fields).status_code in (200, 409)

    @precondition(lambda self: self.box.is_connected and self.box.alerts)
    @rule(choice=st.integers(0, 99))
    def repeat_an_event(self, choice):
        _, alert = self.box.alerts[choice % len(self.box.alerts)]
        if alert.id not in self.lost:
            self.box.hear(alert)

    @precondition(lambda self: self.box.station and len(self.patients) > 1)
    @rule()
    def enter_from_the_last_patients_page(self):
        stale = self.box.post("note", kind="treatment", note="tag-x", stay=self.patients[-2].stay)
        assert stale.status_code == 409

    @ward_runs
    @rule(by=st.sampled_from(["nurse", "admin"]))
    def answer(self, by):
        self.box.post("acknowledge", by, alerts=" ".join(self.box.state.alerts))

    @ward_runs
    @rule(
        how=st.sampled_from(["discharge", "new", "same"]), profile=st.sampled_from(["", "sedated"])
    )
    def change_patient(self, how, profile):
        stay = self.box.state.stay
        leaves = how == "discharge" or (how == "new" and stay.began)
        left_s, lacked = self.box.true_s + 0.1, self.lacks_uptime and self.box.state.is_behind
        if how == "discharge":
            self.post("command", command="discharge")
        else:
            self.post("command", command="admit", patient=how, profile=profile)
        if leaves:
            self.lacks_uptime = lacked or not self.is_timed
            self.patients[-1].stay, self.patients[-1].left_s = stay.id, left_s
            self.patients.append(Occupant())

    @rule()
    def cut_or_mend_the_link(self):
        self.box.is_linked = not self.box.is_linked

    # The limits below are those of what can be known: docs/ward.md states them.
    @precondition(lambda self: self.is_in_step or not self.box.station)
    @rule()
    def stop_or_start_the_ward(self):
        self.box.stop_ward() if self.box.station else self.box.start_ward()
        self.is_timed = False

    @precondition(lambda self: self.is_heard and self.is_in_step and not self.box.outbox)
    @rule()
    def power_cycle(self):
        self.box.power_cycle()
        self.lose_the_beds_uptime()

    @rule()
    def replace_the_device(self):
        if self.box.is_connected:
            self.play()
        self.lost |= {alert.id for alert in self.box.outbox if alert.event == "raised"}
        self.box.new_card()
        self.lose_the_beds_uptime()

    def lose_the_beds_uptime(self):
        self.is_heard, self.is_timed, self.lacks_uptime = False, False, True

    @rule(by_s=JUMPS_S)
    def set_the_beds_clock(self, by_s):
        self.box.bed_error_s += by_s

    @precondition(lambda self: self.box.station and self.is_in_step)
    @rule(by_s=JUMPS_S, restarts=st.booleans(), reboots=st.booleans())
    def set_the_wards_clock(self, by_s, restarts, reboots):
        # With both machines' uptimes lost since a discharge, nothing says when it was.
        reboots &= not (self.box.state.is_behind and self.lacks_uptime)
        if restarts:
            self.box.stop_ward()
        self.box.ward_error_s += by_s
        self.ward_errors_s.add(self.box.ward_error_s)
        self.is_in_step = False
        if restarts:
            self.box.start_ward(reboots)
            self.is_timed = False

    @invariant()
    def a_patient_keeps_one_stay(self):
        if self.box.station and (stay := self.box.state.stay).began:
            assert self.patients[-1].stay in (None, stay.id)
            self.patients[-1].stay = stay.id

    def teardown(self):
        try:
            self.everything_is_with_its_own_patient_once()
        finally:
            self.box.close()
            shutil.rmtree(self.box.folder)

    def everything_is_with_its_own_patient_once(self):
        box = self.box
        box.is_linked = True
        if not box.station:
            box.start_ward()
        self.play(calm=2)
        self.a_patient_keeps_one_stay()
        alarms = {patient.stay: {} for patient in self.patients}
        assert len(alarms) == len(self.patients)
        for true_s, alert in box.alerts:
            if (alert.kind, alert.event) == ("pain", "raised") and alert.id not in self.lost:
                patient = next(patient for patient in self.patients if true_s < patient.left_s)
                alarms[patient.stay][alert.id] = true_s
        for patient in self.patients:
            self.check_stay(patient, alarms[patient.stay])
        self.check_present(self.patients[-1], alarms[self.patients[-1].stay])

    def check_stay(self, patient, alarms):
        box, query = self.box, f"stay={patient.stay}"
        rows, page = box.export(query), box.page(f"/beds/bed1/stay?id={patient.stay}")
        noted = [(row["note"], row["type"]) for row in rows if row["note"].startswith("tag-")]
        assert sorted(noted) == sorted(patient.entries.items())
        assert tags_in(page) == Counter(patient.entries.keys())
        assert struck_in(page) == {note for note, kind in noted if kind.startswith("struck")}
        bundle = json.loads(box.page(f"/beds/bed1/export?format=fhir&{query}"))
        resources = [entry["resource"] for entry in bundle.get("entry", ())]
        standing = [found for found in resources if found["status"] != "entered-in-error"]
        assert set(tags_in(json.dumps(standing))) == set(patient.entries) - struck_in(page)
        discharges = [row for row in rows if row["note"] == "patient discharged"]
        assert len(discharges) == (patient is not self.patients[-1])

        raised = [row for row in rows if (row["alert_kind"], row["event"]) == ("pain", "raised")]
        assert sorted(row["alert_id"] for row in raised) == sorted(alarms)
        assert sorted(re.findall(r'name="alert" value="([^"]+)"', page)) == sorted(alarms)
        for row in raised:
            stored = datetime.fromisoformat(row["start"]).timestamp()
            error_s = stored - EPOCH - alarms[row["alert_id"]]
            assert min(abs(error_s - known_s) for known_s in self.ward_errors_s) < 0.01
            assert abs(box.station.history.alert("bed1", row["alert_id"]).raised - stored) < 0.01

    def check_present(self, patient, alarms):
        box = self.box
        shift = tags_in(" ".join(row["note"] for row in box.export("period=shift")))
        assert shift == tags_in(box.page()) == tags_in(box.page("/handover"))
        assert set(shift) <= set(patient.entries)
        assert len(self.ward_errors_s) > 1 or set(shift) == set(patient.entries)
        charted = {e.note: e.kind for e in box.state.chart.entries.values() if e.struck is None}
        assert charted == {note: kind for note, kind in patient.entries.items() if kind in KINDS}
        ringing = {a.id for a in box.state.open_alerts() if a.waiting and a.kind == "pain"}
        assert ringing <= set(alarms)
        for alert_id in set(alarms) - ringing:  # none has gone quiet without a nurse's answer
            assert box.station.history.alert("bed1", alert_id).answered_by in ("nurse", "admin")
        box.post("acknowledge", alerts=" ".join(ringing))
        self.play(calm=1)
        assert not box.state.stays.orders
        assert box.bed.status().profile == (box.state.stay.profile or "adult")


test_every_item_stays_with_its_own_patient_once_and_all_views_agree = Life.TestCase
Life.TestCase.settings = settings(max_examples=25, stateful_step_count=30)
