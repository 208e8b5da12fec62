"""When a silent bed rings, and what an answer to it covers."""

from contextlib import closing

import pytest

from dolor.protocol.messages import AssessmentMessage, StatusMessage, encode
from dolor_ward.clocks import Now, now
from dolor_ward.database import Database
from dolor_ward.outages import LINK_REMINDER_S, RECONNECT_S, Outage, Outages
from dolor_ward.settings import WardConfig
from dolor_ward.station import Station
from dolor_ward.tiles import tile_of
from tests.support.broker import topic_of
from tests.support.puppets import CALM, numbered


class ClockedWard:
    """It starts an hour ago, with a link, and its clock moves only when told to."""

    def __init__(self, database: Database, second: float = 0) -> None:
        self._began, self.second = now(), second
        self.station = Station(WardConfig(beds=numbered(1)), database)
        self.bed, self.outages = self.station.beds["bed1"], Outages(self.station, self.now)
        self.link(True)

    @property
    def now(self) -> Now:
        return Now(*(reading - 3600 + self.second for reading in self._began))

    def link(self, is_up: bool) -> None:
        self.station.broker_fault = None if is_up else "connection lost"
        self.outages.follow_link(self.now)

    def hear(self, message=None) -> None:
        message = message or AssessmentMessage(bed="bed1", **CALM)
        self.station.hear(topic_of(message), encode(message), False, self.now)

    def after(self, seconds: float) -> Outage | None:
        self.second += seconds
        return self.outages.of(self.bed, self.now)


@pytest.fixture
def ward(tmp_path):
    with closing(Database(tmp_path / "ward.db")) as database:
        yield ClockedWard(database)


def test_a_bed_rings_only_if_someone_is_expected_in_it(ward):
    assert ward.after(60) == Outage()
    ward.bed.admit("Kim", "in", ward.now, None, "")
    assert ward.after(1).rings
    ward.bed.discharge("Kim", "out", ward.now)
    assert ward.after(1) == Outage()


def test_an_answer_lasts_through_a_restart_but_not_into_the_next_silence(ward):
    ward.hear()
    assert (ward.after(5), ward.after(6)) == (None, Outage(rings=True))
    assert ward.outages.answer(ward.bed, "Kim", ward.now)
    assert not ward.outages.answer(ward.bed, "Lee", ward.now)
    ward.station.__exit__()
    ward = ClockedWard(ward.station.database, ward.second + 60)
    assert ward.after(60) == Outage(answered_by="Kim")
    ward.hear()
    assert ward.after(11).rings
    ward.station.__exit__()
    assert ClockedWard(ward.station.database, ward.second).after(60).rings


def test_a_lost_link_is_one_alarm_that_comes_back_and_beds_get_time_to_return(ward):
    ward.hear()
    ward.link(False)
    assert ward.after(60) is None and ward.outages.link_rings(ward.now)
    ward.outages.answer_link(ward.now)
    assert ward.after(60) is None and not ward.outages.link_rings(ward.now)
    assert ward.after(LINK_REMINDER_S) is None and ward.outages.link_rings(ward.now)
    ward.outages.answer_link(ward.now)
    ward.link(True)
    assert (ward.after(RECONNECT_S - 1), ward.after(2)) == (None, Outage(rings=True))
    ward.link(False)
    assert ward.outages.link_rings(ward.now)


def test_two_devices_with_one_name_ring_and_say_so(ward):
    for boot in "ABA":
        ward.hear(StatusMessage(bed="bed1", status="online", boot=boot))
        ward.hear()
        ward.after(5)
    tile = tile_of(ward.bed, ward.now, ward.after(10))
    assert tile.detail.startswith("Two monitors") and tile.alarms[0].kind == "outage"
