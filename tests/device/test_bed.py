import json
import time
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dolor.config import Config
from dolor.core import commands
from dolor.core.bundle.codec import load_bundle
from dolor.core.errors import InputError
from dolor.core.features import FEATURE_NAMES
from dolor.core.records import Reading, Window
from dolor.device import clock
from dolor.device.bed import Bed
from dolor.device.mqtt.storage import Store
from dolor.protocol import messages
from dolor.protocol.messages import (
    Acknowledge,
    Admit,
    Care,
    ConfirmBaseline,
    Discharge,
    Pause,
    ResetBaseline,
    Resume,
    encode,
)
from tests.support.beds import READINGS, ScriptedBed, alerts_in, stump_bundle


def learned(bed):
    return len(bed.monitor.baselines["face"].history)


def test_the_minimal_acknowledgement_works_and_is_logged():
    bed = ScriptedBed()
    [raised] = alerts_in(bed.play(calm=30, pain=10))
    assert (raised.why, raised.used, raised.scale) == (("brow lowered",), ("face",), "CPOT")
    bed.inbox.put(json.dumps({"command": "acknowledge", "id": raised.id, "by": "Zoë"}).encode())
    [answer] = bed.push(None)
    assert (answer.id, answer.event, answer.by) == (raised.id, "acknowledged", "Zoë")
    [entry] = bed.status().log
    assert (entry.command, entry.by, entry.id) == ("acknowledge", "Zoë", raised.id)
    assert entry.wall_time == pytest.approx(time.time(), abs=60)


def test_use_outside_the_intended_population_shows_on_every_message():
    bed = ScriptedBed(profile="neonate")
    sent = [*bed.play(calm=30, pain=10), bed.status(), bed.status("stopped")]
    assert {(m.profile, m.intended, m.model) for m in sent} == {("neonate", False, "stump-1")}
    assert alerts_in(sent)[0].why == ("brow bulge",)


def test_assessments_do_not_depend_on_the_run():
    first, second = ([encode(m) for m in ScriptedBed().play(calm=40, pain=5)] for _ in range(2))
    assert first == second


def test_care_keeps_scoring_and_does_not_hide_a_lost_sensor():
    bed = ScriptedBed()
    bed.play(calm=25)
    bed.tell(Care(by="n", seconds=100))
    shown = bed.play(calm=20, pain=20, absent=1)
    assert [(m.state, m.score) for m in shown[-2:]] == [("care", 0.9), ("cannot_assess", None)]
    assert (shown[-1].care_left_s, learned(bed), alerts_in(shown)) == (59, 25, [])


def test_the_baseline_is_held_until_the_episode_ends():
    bed = ScriptedBed()
    bed.play(calm=25, pain=10)
    bed.play(calm=25)
    assert learned(bed) == 25
    bed.play(calm=2)
    assert learned(bed) == 27


@pytest.mark.parametrize("command", [ConfirmBaseline, ResetBaseline])
def test_a_patient_who_arrives_in_pain_never_looks_calm_until_a_nurse_has_looked(command):
    bed = ScriptedBed()
    shown = bed.play(pain=60)
    [alarm] = alerts_in(shown)
    assert (alarm.kind, alarm.cause) == ("technical", "baseline")
    bed.tell(Acknowledge(by="n", id=alarm.id))
    shown += bed.play(calm=1210)  # long enough for the baseline to drift
    assert "no_signs" not in {getattr(message, "state", None) for message in shown}
    assert (shown[-1].baseline, shown[-1].reason) == ("suspect", "baseline looks like pain")
    assert "reminded" in [alert.event for alert in alerts_in(shown)]
    assert [alert.event for alert in bed.tell(command(by="n"))] == ["cleared"]
    assert bed.play(calm=30)[-1].state == "no_signs"


def test_a_baseline_is_unconfirmed_until_a_nurse_confirms_one_that_exists():
    bed = ScriptedBed()
    bed.tell(ConfirmBaseline(by="n"))
    shown = bed.play(calm=30)
    assert (shown[0].baseline, shown[-1].baseline) == ("learning", "unconfirmed")
    bed.tell(ConfirmBaseline(by="n"))
    assert bed.play(calm=1)[0].baseline == "confirmed"


def test_confirming_one_sensor_does_not_vouch_for_a_face_learned_later():
    bed = ScriptedBed()
    skin = Reading(np.ones(len(FEATURE_NAMES["eda"])))
    for bed.time_s in range(1, 31):
        bed.push(Window(bed.time_s, {"eda": skin}))
    bed.tell(ConfirmBaseline(by="n"))
    assert bed.status().baseline == "confirmed"
    assert bed.play(pain=30)[-1].baseline == "suspect"


def test_a_face_baseline_is_not_restored_for_another_face_model(tmp_path):
    with ScriptedBed(state_dir=tmp_path) as bed:
        bed.play(calm=30)
    other = replace(stump_bundle(), face_model={"network": b"other"})
    with Bed(Config(), other, tmp_path) as bed:
        assert learned(bed) == 0


def test_a_model_is_validated_only_by_a_study_that_it_names():
    assert not Bed(Config(), load_bundle()).status().validated
    bundle = stump_bundle()
    manifest = msgspec.structs.replace(bundle.manifest, validated_by={"adult": "Ward 4, 2027"})
    status = Bed(Config(), replace(bundle, manifest=manifest)).status()
    assert (status.validated, status.study) == (True, "Ward 4, 2027")


def test_each_fresh_device_has_a_stay_of_its_own_that_outlasts_a_power_cut(tmp_path):
    stays = []
    for name in ("first", "second", "first"):
        bed = ScriptedBed(state_dir=tmp_path / name)
        stays.append(bed.status().stay)
        bed._outbox.close()
    assert "" != stays[0] == stays[2] != stays[1]


def test_admission_without_discharge_hands_nothing_to_the_next_patient(tmp_path):
    with ScriptedBed(state_dir=tmp_path) as bed:
        [raised] = alerts_in(bed.play(calm=30, pain=10))
        bed.tell(Care(by="night-nurse"))
        closed = bed.tell(Admit(by="n", stay=raised.stay, next_stay="b", profile="paralysed"))
        assert [(a.event, a.stay) for a in closed][-1] == ("cleared", raised.stay)
        assert bed.tell(Discharge(by="n", stay=raised.stay)) == []  # it comes too late
    with ScriptedBed(state_dir=tmp_path) as bed:
        status = bed.status()
        assert (status.stay, status.profile, status.care_left_s) == ("b", "paralysed", 0)
        assert (status.alarms, [entry.by for entry in status.log]) == ((), ["n"])
        bed.tell(Discharge(by="n", stay="b", next_stay="c"))
        assert (bed.status().stay, bed.status().profile) == ("c", "adult")


def test_an_alarm_that_a_pause_held_is_as_old_as_its_raising():
    bed = ScriptedBed()
    bed.play(calm=30)
    bed.tell(Pause(by="n", seconds=60))
    [raised] = alerts_in(bed.play(pain=70))
    assert (raised.time, raised.age_s, raised.held_s) == (90, 0, 50)


@pytest.mark.parametrize("command", [ResetBaseline(by="n"), Admit(by="n", next_stay="")])
def test_a_new_baseline_in_an_episode_is_learned_and_the_alarm_stays(command):
    bed = ScriptedBed()
    bed.play(calm=30, pain=10)
    assert bed.tell(command) == []
    assert [m.state for m in bed.play(calm=25)[-2:]] == ["calibrating", "no_signs"]
    assert [alarm.acknowledged for alarm in bed.alarms] == [False]


def test_alarm_baseline_and_log_survive_a_restart_but_a_pause_does_not(tmp_path):
    with ScriptedBed(state_dir=tmp_path) as bed:
        [raised] = alerts_in(bed.play(calm=30, pain=10))
        bed.tell(ConfirmBaseline(by="n"))
        bed.tell(Pause(by="n", request_id="1"))
    with ScriptedBed(state_dir=tmp_path) as bed:
        shown = bed.play(pain=20)
        assert (shown[0].state, shown[0].baseline) == ("pain_signs", "confirmed")
        assert [(a.id, a.event) for a in alerts_in(shown)] == [
            (raised.id, "resumed"),
            (raised.id, "reminded"),
        ]
        assert bed.tell(Pause(by="n", request_id="1")) == []


@pytest.mark.parametrize("power_cut", [True, False])
def test_after_an_unknown_or_long_time_off_a_baseline_is_learned_again(
    tmp_path, monkeypatch, power_cut
):
    """These windows have no template to know the patient by, and the wall clock has not moved."""
    with ScriptedBed(state_dir=tmp_path) as bed:
        bed.play(calm=30, pain=10)
        bed.tell(ConfirmBaseline(by="n"))
    later_s = clock.uptime_s() + 7200
    if power_cut:
        monkeypatch.setattr(clock, "uptime_id", lambda: "another boot")
    else:
        monkeypatch.setattr(clock, "uptime_s", lambda: later_s)
    with ScriptedBed(state_dir=tmp_path) as bed:
        shown = bed.play(calm=60)
        assert (shown[0].state, shown[-1].state) == ("calibrating", "no_signs")
        assert (shown[-1].baseline, bed.monitor.in_episode) == ("unconfirmed", False)


def test_a_jump_of_the_wall_clock_costs_no_baseline(tmp_path, monkeypatch):
    with ScriptedBed(state_dir=tmp_path) as bed:
        bed.play(calm=30)
    later = time.time() + 40 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    with ScriptedBed(state_dir=tmp_path) as bed:
        assert bed.play(pain=1)[0].state == "pain_signs"


def test_a_calm_hour_is_written_a_few_times(tmp_path, monkeypatch):
    writes, write = [], Store.write
    monkeypatch.setattr(
        Store, "write", lambda self, new: writes.append(dict(new)) or write(self, new)
    )
    with ScriptedBed(state_dir=tmp_path) as bed:
        bed.play(calm=3600)
        assert sum(map(bool, writes)) <= 5


def test_discharge_wipes_the_patient_from_memory_and_disk(tmp_path):
    (tmp_path / "outbox-bed1.sqlite.damaged-1").write_bytes(b"night-nurse")
    baseline = np.float32([0.123] * 8).tobytes()
    with ScriptedBed(state_dir=tmp_path) as bed:
        for bed.time_s in range(1, 31):
            bed.push(Window(bed.time_s, {"face": Reading(READINGS["calm"].values + 0.123)}))
        bed.tell(ConfirmBaseline(by="night-nurse"))
        assert baseline in (tmp_path / "outbox-bed1.sqlite").read_bytes()
        [raised] = alerts_in(bed.play(pain=10))
        closed = bed.tell(Discharge(by="n"))
        assert [(a.event, a.stay) for a in closed] == [
            ("acknowledged", raised.stay),
            ("cleared", raised.stay),
        ]
        assert (learned(bed), bed.alarms) == (0, [])
        on_disk = b"".join(path.read_bytes() for path in tmp_path.iterdir())
        assert b"night-nurse" not in on_disk
        assert baseline not in on_disk
        assert [path.name for path in tmp_path.glob("*.damaged*")] == []
    with ScriptedBed(state_dir=tmp_path) as bed:
        status = bed.status()
        assert (status.baseline, status.occupied) == ("learning", False)
        assert status.stay != raised.stay


def test_the_smallest_bed_region_is_taken_wherever_it_lies():
    bed = ScriptedBed()
    for percent in range(91):
        region = (percent / 100, 0, (percent + 10) / 100, 1)
        bed.tell(commands.SetBedRegion(by="n", region=region))
        assert bed.monitor.bed_region == region


def test_a_fault_is_a_technical_alarm_for_as_long_as_it_lasts():
    bed = ScriptedBed()
    bed.set_fault("model", "the model failed")
    [raised] = alerts_in(bed.play(calm=5))
    assert (raised.kind, raised.cause, raised.reason) == ("technical", "model", "the model failed")
    bed.set_fault("model", None)
    assert [(a.id, a.event) for a in bed.push(None)] == [(raised.id, "cleared")]


def test_stale_retained_and_repeated_commands_change_nothing():
    bed = ScriptedBed()
    bed.tell(ResetBaseline(by="n"))
    bed.play(calm=30, pain=10)
    bed.tell(ResetBaseline(by="n"))
    bed.tell(Pause(by="n", request_id="1"))
    bed.tell(Resume(by="n", sent_at=time.time()))
    bed.tell(Pause(by="n", request_id="1"))
    bed.tell(Discharge(by="n", sent_at=time.time() - 120))
    bed.tell(Discharge(by="n", sent_at=time.time() + 120))
    bed.inbox.put(encode(Discharge(by="n")), retained=True)
    bed.push(None)
    status = bed.status()
    assert [entry.command for entry in status.log] == ["reset_baseline", "pause", "resume"]
    assert (status.pause_left_s, learned(bed), len(status.alarms)) == (0, 30, 1)


@pytest.mark.parametrize(
    "payload",
    [
        b"pause",
        b"[]",
        b'{"command": "pause"}',
        b'{"command": "pause", "by": " "}',
        b'{"command": "pause", "by": "a\\n"}',
        b'{"command": "pause", "by": "\\u001b[2J"}',
        b'{"command": "pause", "by": "\\ud800"}',
        b'{"command": "pause", "by": "\xff"}',
        b'{"command": "pause", "by": "n", "seconds": 901}',
        b'{"command": "pause", "by": "n", "seconds": 0}',
        b'{"command": "pause", "by": "n", "seconds": NaN}',
        b'{"command": "pause", "by": "n", "sent_at": 1e999}',
        b'{"command": "pause", "by": "n", "minutes": 5}',
        b'{"command": "care", "by": "n", "seconds": 1e9}',
        b'{"x": ' + b"[" * 2000,
        b" " * 3000 + b'{"command": "pause", "by": "n"}',
    ],
    ids=lambda payload: ascii(payload[-30:]),
)
def test_malformed_commands_are_refused_in_one_line(payload):
    with pytest.raises(InputError, match=r"^malformed: [ -~]+\Z"):
        messages.decode_command(payload)


NAMES = [kind.__struct_config__.tag for kind in messages.COMMAND_TYPES]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3
)
FIELDS = ("id", "event", "sequence", "seconds", "sent_at", "request_id", "false_alarm", "by")
NEAR_MISSES = st.builds(
    lambda name, fields: json.dumps({"command": name, "by": "n", **fields}).encode(),
    st.sampled_from(NAMES),
    st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=2),
)
MUTATED = st.builds(
    lambda payload, at, junk: payload[:at] + junk + payload[at + 1 :],
    NEAR_MISSES,
    st.integers(0, 60),
    st.binary(max_size=3),
)


@settings(max_examples=400)
@given(NEAR_MISSES | MUTATED | st.binary())
def test_any_payload_is_obeyed_and_logged_or_changes_nothing(payload):
    bed = ScriptedBed()
    bed.play(calm=24, pain=10)
    before = bed._state.summary(), learned(bed)
    bed.inbox.put(payload)
    bed.push(None)
    status = messages.decode(encode(bed.status()), messages.StatusMessage)
    assert status.log or (bed._state.summary(), learned(bed)) == before
    assert status.pause_left_s <= commands.MAX_PAUSE_S
    assert status.care_left_s <= commands.MAX_CARE_S
