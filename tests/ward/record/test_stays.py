"""Who is in the bed, through devices that are off, replaced, old or doubled."""

import shutil

import pytest
from msgspec.structs import replace

from dolor.core.commands import Discharge
from dolor.protocol.messages import AssessmentMessage, LogEntry, StatusMessage, encode
from dolor_ward.clocks import now
from dolor_ward.stays import REPLACED


def notes(box, query="period=stay"):
    return [row["note"] for row in box.export(query) if row["note"]]


def test_a_new_card_keeps_the_patient_and_is_told_their_profile(box):
    box.play(calm=1)
    box.post("note", kind="treatment", note="first patient")
    box.post("command", command="admit", profile="neonate", hospital_number="H-77")
    box.post("note", kind="treatment", note="second patient")
    box.new_card()
    box.play(calm=1)
    assert notes(box) == ["patient admitted, profile neonate", "second patient", REPLACED]
    assert box.state.chart.to_reassess.note == "second patient"
    assert box.bed.status().profile == "neonate"


def test_the_hospital_number_is_for_nurses_on_the_ward_alone(box):
    box.play(calm=1)
    box.post("command", command="admit", hospital_number="H-77")
    assert "H-77" in box.page() and "H-77" in box.page("/handover")
    elsewhere = [box.client("viewer").get(path).text for path in ("/beds/bed1", "/handover")]
    elsewhere += [box.page(f"/beds/bed1/export?format={kind}") for kind in ("csv", "fhir", "marks")]
    assert "H-77" not in "".join(elsewhere) + encode(box.bed.status()).decode()
    assert box.post("command", command="admit", hospital_number="a\nb").status_code == 400


def test_a_late_discharge_waits_for_the_answer_to_the_next_patients_alarm(box):
    box.play(calm=31)
    box.is_linked = False
    box.post("command", command="discharge")
    box.play(pain=11)
    box.is_linked = True
    box.play(pain=3)
    [alarm] = box.state.open_alerts()
    assert alarm.waiting and alarm.stay == box.state.stay.id and box.state.is_behind
    box.post("acknowledge", alerts=alarm.id)
    assert box.bed.status().stay == box.state.stay.id and not box.state.is_behind


@pytest.mark.parametrize("by_s", [-3600, 3600])
@pytest.mark.parametrize("loses_power", ["ward", "bed"])
def test_a_restart_with_the_clock_changed_moves_no_alarm_across_a_discharge(box, by_s, loses_power):
    box.play(calm=31)
    first, box.is_linked = box.state.stay.id, False
    if loses_power == "bed":
        box.power_cycle()
    box.play(calm=31, pain=11)
    box.post("command", command="discharge")
    box.play(calm=32, pain=11)
    box.stop_ward()
    box.ward_error_s += by_s
    box.start_ward(rebooted=loses_power == "ward")
    box.is_linked = True
    box.play(pain=1)
    ids = [alert.id for _, alert in box.alerts if (alert.kind, alert.event) == ("pain", "raised")]
    alarms = [box.station.history.alert("bed1", alert_id) for alert_id in ids]
    assert [(a.stay, a.waiting) for a in alarms] == [(first, False), (box.state.stay.id, True)]


def test_a_reminder_for_someone_who_had_left_is_not_filed_after_a_restart(box):
    box.play(calm=31, pain=10)
    stay, box.is_linked = box.state.stay.id, False
    box.post("command", command="discharge")
    box.play(pain=320)
    box.stop_ward()
    box.start_ward()
    box.is_linked = True
    box.heartbeat()
    assert [row["event"] for row in box.export(f"stay={stay}") if row["event"]] == [
        "raised",
        "cleared",
    ]


def test_a_restored_history_does_not_keep_the_last_patients_alarm_ringing_for_the_next(box):
    box.play(calm=31, pain=10)
    [alarm], files = box.state.alerts, (box.folder / "ward.db", box.folder / "backup.db")
    box.stop_ward()
    shutil.copy(*files)
    box.start_ward()
    box.play(pain=1)
    box.post("command", command="discharge")
    box.stop_ward()
    shutil.copy(*reversed(files))
    box.start_ward()
    box.heartbeat()
    box.play(calm=31)
    assert not box.state.open_alerts() and alarm not in box.page()


def test_the_page_gives_no_patient_the_last_ones_profile(box):
    box.post("command", command="admit", profile="sedated")
    box.play(calm=1)
    box.play(calm=1)
    assert "Profile <b>sedated" in box.page()
    box.is_linked = False
    box.post("command", command="admit", patient="new", profile="neonate")
    assert "Profile <b>neonate" in box.page()


def test_a_discharge_closes_an_alarm_once_and_is_no_answer_to_it(box):
    box.play(calm=31, pain=10)
    stay = box.state.stay.id
    box.post("command", command="discharge")
    events = [(row["event"], row["by"]) for row in box.export(f"stay={stay}") if row["event"]]
    assert events == [("raised", ""), ("cleared", "nurse")]
    assert "unanswered: patient discharged by nurse" in box.page(f"/beds/bed1/stay?id={stay}")


def test_a_discharge_sent_by_another_program_is_followed_and_filed_with_who_left(box):
    box.play(calm=1)
    stay = box.state.stay.id
    box.bed.tell(Discharge(by="Kim"))
    box.play(calm=1)
    assert box.state.stay.id == box.bed.status().stay
    assert (notes(box, f"stay={stay}"), notes(box)) == (["patient discharged"], [])


def test_a_bed_of_the_first_release_is_told_only_what_it_understands(box):
    sent = []
    box.station._publish = lambda _, command: sent.append(command)

    def say(stay, *obeyed):
        log = tuple(
            LogEntry(wall_time=0, command=c.name, by=c.by, request_id=c.request_id) for c in obeyed
        )
        box.hear(StatusMessage(bed="bed1", status="online", boot="one", stay=stay, log=log))
        box.hear(AssessmentMessage(bed="bed1", state="no_signs", stay=stay, validated=True))

    say("")
    box.post("note", kind="note", note="first patient")
    box.post("command", command="discharge")
    say("aa", sent[-1])
    box.post("note", kind="note", note="second patient")
    box.post("command", command="admit", profile="sedated")
    say("bb", sent[-1])
    assert not box.state.is_behind and "too old to be set to sedated" in box.page()
    assert not any(b"stay" in encode(c) or b"profile" in encode(c) for c in sent)
    say("")  # a new card
    assert sorted(notes(box)) == [
        REPLACED,
        "patient admitted, profile sedated",
        "second patient",
    ]
    assert {row["validated"] for row in box.export() if row["state"]} == {"0"}


def test_two_devices_with_one_name_end_no_stay_and_neither_is_believed(box):
    box.play(calm=31)
    box.post("note", kind="treatment")
    stay = box.state.stay.id
    for _ in range(3):
        box.hear(replace(box.bed.status(), boot="other", uptime_id="other", stay="ab"))
        box.play(calm=2)
        assert box.state.is_contested(now()) and box.state.is_silent(now())
    box.play(pain=11)
    assert (box.state.stay.id, bool(box.state.chart.to_reassess)) == (stay, True)
    assert [alert.stay for alert in box.state.open_alerts() if alert.waiting] == [stay]
    box.play(pain=60)
    assert not box.state.is_silent(now()) and box.state.stay.id == stay


@pytest.mark.parametrize(("after_min", "is_due"), [(1, True), (14, True), (16, False)])
def test_only_a_score_late_enough_to_show_its_effect_reassesses_a_treatment(box, after_min, is_due):
    box.post("note", kind="treatment")
    box.true_s += 60 * after_min
    assert ("Reassess at" in box.post("score", scale="NRS", total="00").text) == is_due
    box.stop_ward()
    box.start_ward()
    assert bool(box.state.chart.to_reassess) == is_due


def test_what_is_struck_out_labels_nothing(box):
    box.play(calm=31, pain=10)
    box.post("mark", alert=next(iter(box.state.alerts)), verdict="pain", key="the-mark")
    box.post("score", scale="NRS", total=8, key="the-score")
    assert len(box.export(kind="marks")) == 2
    assert box.post("strike", entry="the-mark").status_code == 400  # with no reason
    for key in ("the-mark", "the-score"):
        box.post("strike", "admin", entry=key, why="wrong bed")
        box.post("strike", entry=key, why="again")
    assert box.export(kind="marks") == []
    struck = [(r["type"], r["struck_by"], r["struck_why"]) for r in box.export() if r["struck"]]
    assert struck == [(f"struck_{kind}", "admin", "wrong bed") for kind in ("marked_pain", "score")]
