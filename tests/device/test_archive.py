"""Keeping features while monitoring, and the silent study."""

import json
import threading
from contextlib import closing

import pytest

from dolor.config import Config, RecordSettings, StudySettings
from dolor.core.alerts import Alarm
from dolor.core.commands import Admit, Care, Discharge, ResetBaseline, SetRecording
from dolor.core.records import Assessment
from dolor.device import archive
from dolor.device.mqtt.storage import Store
from dolor.device.recording import RecordingWriter
from dolor.replay.readers import stored
from dolor.replay.rerun import rerun
from tests.support.beds import ScriptedBed, alerts_in, stump_bundle
from tests.support.broker import wait_until


@pytest.fixture
def start(tmp_path):
    def start(silent=False, **record):
        kept = RecordSettings(str(tmp_path / "kept"), **record)
        config = Config(record=kept, study=StudySettings(silent))
        return ScriptedBed(state_dir=tmp_path / "state", config=config)

    return start


def parts(tmp_path):
    return sorted((tmp_path / "kept").glob("*"))


def raised_again_s(tmp_path):
    outputs = (output for part in parts(tmp_path) for output in rerun(part, stump_bundle()))
    times_s, time_s = [], 0
    for output in outputs:
        time_s = output.time_s if isinstance(output, Assessment) else time_s
        times_s += [time_s] * (isinstance(output, Alarm) and output.raises_pain)
    return times_s


def test_what_was_kept_gives_the_alerts_that_were_raised(start, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "PART_S", 100)
    with start() as bed:
        said = bed.play(calm=30, pain=15) + bed.play(calm=80, pain=15) + bed.play(calm=30)
        bed.tell(Care(by="night-nurse", seconds=40))
        said += bed.play(pain=20, calm=30)
        bed.tell(ResetBaseline(by="night-nurse"))
        said += bed.play(calm=30, pain=12) + bed.play(calm=30)
    with start() as bed:
        said += bed.play(pain=12)
    raised_s = [alert.time for alert in alerts_in(said) if alert.event == "raised"]
    assert len(raised_s) == 4 and len(parts(tmp_path)) >= 3
    assert raised_again_s(tmp_path) == raised_s
    assert not any(b"night-nurse" in file.read_bytes() for file in tmp_path.glob("kept/*/*"))


def test_withdrawing_consent_deletes_that_stay_and_no_other(start, tmp_path):
    with start() as bed:
        first = bed.play(calm=5)[0].stay
        bed.tell(Discharge(by="n"))
        bed.play(calm=5)
    (tmp_path / "kept" / "notes").mkdir()
    with start() as bed:
        bed.play(calm=5)
        bed.tell(SetRecording(by="n", on=False))
        bed.tell(Admit(by="n", next_stay=bed.monitor.stay))
        bed.play(calm=5)
    with start() as bed:
        bed.play(calm=5)
        assert bed.status().recording is False
        bed.tell(Discharge(by="n"))
        assert bed.status().recording is True
    kept, notes = parts(tmp_path)
    assert (stored.describe(kept).stay, notes.name) == (first, "notes")


@pytest.mark.parametrize("discharged_first", [True, False])
def test_a_withdrawal_that_a_power_cut_interrupts_is_finished_at_the_next_start(
    start, tmp_path, monkeypatch, discharged_first
):
    with monkeypatch.context() as patch, start() as bed:
        patch.setattr(archive.Archive, "_delete", lambda *_: None)
        stay = bed.play(calm=5)[0].stay
        commands = [SetRecording(by="n", on=False, stay=stay), Discharge(by="n")]
        for command in reversed(commands) if discharged_first else commands:
            bed.tell(command)
        following = bed.play(calm=5)[0].stay
    assert len(parts(tmp_path)) == 2
    start().close()
    assert [stored.describe(part).stay for part in parts(tmp_path)] == [following]


def test_a_withdrawal_that_was_stored_without_the_list_is_finished_too(start, tmp_path):
    with start() as bed:
        stay = bed.play(calm=5)[0].stay
    with closing(Store(tmp_path / "state" / "outbox-bed1.sqlite")) as store:
        record = json.loads(store.values["patient"]) | {"consent": False}
        del record["withdrawn"]
        store.write({"patient": json.dumps(record).encode()})
    with start() as bed:
        assert bed.status().withdrawn == (stay,)
    assert not parts(tmp_path)


def test_what_is_kept_under_a_renewed_consent_outlasts_a_restart(start, tmp_path):
    with start() as bed:
        for on in (False, True):
            bed.play(calm=5)
            bed.tell(SetRecording(by="n", on=on))
        bed.play(calm=5)
    start().close()
    assert next(stored.read_windows(*parts(tmp_path))).time_s == 11


def test_where_consent_is_asked_nothing_is_kept_until_it_is_given(start, tmp_path):
    with start(consent="ask") as bed:
        bed.play(calm=30)
        bed.tell(SetRecording(by="n", on=True))
        bed.play(pain=10)
    assert next(stored.read_windows(*parts(tmp_path))).time_s == 31
    assert raised_again_s(tmp_path) == [40]


def test_the_oldest_parts_make_room(start, tmp_path):
    with start(max_mib=10) as bed:
        for _ in range(50):
            bed.play(calm=50)
            wait_until(bed._archive._jobs.empty)
    assert 5 << 20 < sum(file.stat().st_size for file in tmp_path.glob("kept/*/*")) < 11 << 20
    assert stored.read_duration_s(parts(tmp_path)[-1]) == 2500


def test_a_part_that_a_kill_cut_short_still_plays(start, tmp_path):
    with start() as bed:
        bed.play(calm=30, pain=12)
    path = parts(tmp_path)[0] / stored.WINDOWS_FILE
    path.write_bytes(path.read_bytes()[:-100])
    assert raised_again_s(tmp_path) == [40]


def test_a_stalled_disk_delays_no_alarm_and_is_one_itself(start, monkeypatch):
    freed = threading.Event()
    monkeypatch.setattr(RecordingWriter, "add_window", lambda *_: freed.wait())
    with start() as bed:
        alerts = alerts_in(bed.play(calm=30, pain=10) + bed.play(pain=archive.MAX_WAITING))
        freed.set()
    assert [a.cause for a in alerts if a.event == "raised"] == ["pain", "recording"]


def test_a_folder_that_cannot_be_made_is_an_alarm_until_it_can(start, tmp_path):
    (tmp_path / "kept").touch()
    with start() as bed:
        (raised,) = wait_until(lambda: alerts_in(bed.play(calm=1)))
        (tmp_path / "kept").unlink()
        (cleared,) = wait_until(lambda: alerts_in(bed.play(calm=5)))
    assert (raised.cause, cleared.event) == ("recording", "cleared")


def test_a_silent_bed_tells_nothing_of_pain_but_keeps_it_and_reports_faults(start, tmp_path):
    with start(silent=True) as bed:
        said = bed.play(calm=30, pain=20, absent=70)
        status = bed.status()
    assert [alert.cause for alert in (*alerts_in(said), *status.alarms)] == ["sensors"] * 2
    seen = [message for message in said if message not in alerts_in(said)]
    shown = {(m.silent, m.state, m.reason, m.score, m.why, m.in_episode) for m in seen}
    assert shown == {(True, "cannot_assess", "silent study", None, (), False)}
    assert raised_again_s(tmp_path) == [40]


def test_a_bed_with_no_record_table_refuses_consent():
    bed = ScriptedBed()
    bed.tell(SetRecording(by="n", on=True))
    assert (bed.status().recording, bed.status().log) == (None, ())
