import sqlite3
import time
from contextlib import closing

import pytest

from dolor.core.errors import InputError
from dolor.device.mqtt.outbox import Outbox
from dolor.protocol.messages import Acknowledge, AlertMessage, Received
from tests.support.beds import ScriptedBed, alerts_in
from tests.support.broker import wait_until
from tests.support.disks import DAMAGE, full_disk


def alert(name, event="raised", sequence=0, kind="pain"):
    return AlertMessage(bed="b", id=name, kind=kind, event=event, sequence=sequence)


def waiting(outbox):
    return [(entry.alert.id, entry.alert.sequence) for entry in outbox.entries]


def test_only_a_receipt_that_names_an_event_removes_it(tmp_path):
    outbox = Outbox(tmp_path / "o", 10)
    outbox.commit(
        [alert("b"), alert("a"), alert("a", "reminded", 1), alert("a", "reminded", 2)], {}
    )
    outbox.confirm([Received("a", "reminded"), Received("b", "cleared"), Received("c")])
    outbox.close()
    outbox = Outbox(tmp_path / "o", 10)
    assert waiting(outbox) == [("b", 0), ("a", 0), ("a", 2)]
    outbox.confirm([Received("a")])
    assert waiting(outbox) == [("b", 0)]


def test_a_full_outbox_gives_up_raised_pain_alerts_last(tmp_path):
    outbox = Outbox(tmp_path / "o", 3)
    outbox.commit([alert("pain"), alert("fault", kind="technical")], {})
    outbox.commit([alert("pain", "reminded", n) for n in range(1, 6)], {})
    outbox.close()
    assert outbox.dropped == 4
    assert waiting(Outbox(tmp_path / "o", 3)) == [("pain", 0), ("fault", 0), ("pain", 5)]


def test_a_large_value_lives_on_disk_alone_and_can_be_deleted(tmp_path):
    large = bytes(1 << 20)
    for changes, expected in (([large], large), ([large, None], None)):
        outbox = Outbox(tmp_path / "o", 3)
        for value in changes:
            outbox.commit((), {"large": value})
        assert outbox.stored("large") is None
        outbox.close()
        with closing(Outbox(tmp_path / "o", 3)) as reopened:
            assert reopened.stored("large") == expected


@pytest.mark.parametrize("damage", [*DAMAGE, "folder"])
def test_a_damaged_outbox_is_kept_aside_and_the_loss_is_an_alarm(tmp_path, damage):
    with ScriptedBed(state_dir=tmp_path) as bed:
        bed.play(calm=30, pain=10)
    path = tmp_path / "outbox-bed1.sqlite"
    if damage == "folder":
        path.unlink()
        path.mkdir()
    else:
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    with ScriptedBed(state_dir=tmp_path) as bed:
        loss, pain = alerts_in(bed.play(calm=30, pain=10))
        assert (loss.cause, pain.cause) == ("storage", "pain")
        assert "may be lost" in loss.reason
        assert bed.tell(Acknowledge(by="n", id=loss.id))[-1].event == "cleared"
    assert (tmp_path / "outbox-bed1.sqlite.damaged-1").exists()
    with ScriptedBed(state_dir=tmp_path) as bed:
        assert [alarm.id for alarm in bed.alarms] == [pain.id]


def test_a_file_that_turns_unwritable_is_an_alarm_and_is_made_again_whole(tmp_path):
    with ScriptedBed(state_dir=tmp_path) as bed:
        bed.play(calm=3600)
        bed._outbox._store._database.execute("PRAGMA query_only = ON")
        assert [alert.cause for alert in alerts_in(bed.play(pain=11))] == ["pain", "storage"]
        bed._outbox.close()  # a power cut
        bed._closed = True
    with ScriptedBed(state_dir=tmp_path) as bed:
        assert bed.play(pain=1)[0].state == "pain_signs"


def test_a_full_disk_is_an_alarm_and_is_made_good_afterwards(tmp_path):
    with ScriptedBed(state_dir=tmp_path) as bed:
        bed.play(calm=30)
        with full_disk():
            pain, storage = alerts_in(bed.play(pain=11))
        assert (pain.cause, storage.cause) == ("pain", "storage")
        [cleared] = wait_until(lambda: time.sleep(0.5) or alerts_in(bed.play(pain=1)))
        assert (cleared.id, cleared.event) == (storage.id, "cleared")
    with ScriptedBed(state_dir=tmp_path) as bed:
        assert (bed.outbox_size, bed.alarms[0].id) == (3, pain.id)


def test_events_sent_but_never_stored_keep_their_numbers_to_themselves(tmp_path):
    bed = ScriptedBed(state_dir=tmp_path)
    [raised] = alerts_in(bed.play(calm=30, pain=10))
    with full_disk():
        unstored = bed.tell(Acknowledge(by="n", id=raised.id))[0]
        bed.close()
    with ScriptedBed(state_dir=tmp_path) as bed:
        [reminded] = alerts_in(bed.play(pain=1))
    assert (reminded.id, reminded.acknowledged) == (raised.id, False)
    assert reminded.sequence > unstored.sequence


def test_a_start_on_a_full_disk_keeps_what_was_stored(tmp_path):
    with ScriptedBed(state_dir=tmp_path) as bed:
        [raised] = alerts_in(bed.play(calm=30, pain=10))
    with full_disk(), ScriptedBed(state_dir=tmp_path) as bed:
        assert (bed.outbox_size, bed.alarms[0].id) == (1, raised.id)


def test_a_state_folder_that_is_in_use_newer_or_a_file_is_refused(tmp_path):
    path = tmp_path / "outbox-bed1.sqlite"
    with ScriptedBed(state_dir=tmp_path), pytest.raises(InputError, match="in use"):
        ScriptedBed(state_dir=tmp_path)
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="newer dolor"):
        ScriptedBed(state_dir=tmp_path)
    with pytest.raises(InputError, match="a file, where a folder"):
        ScriptedBed(state_dir=path)
