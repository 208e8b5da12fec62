"""The health check, the metrics, and what the board is sent when the ward itself is unwell."""

import json
from contextlib import closing

import pytest
from msgspec.structs import force_setattr
from prometheus_client.parser import text_string_to_metric_families

from dolor_ward.web import live
from tests.support.broker import wait_until
from tests.support.puppets import Puppets, numbered
from tests.support.wards import running_ward


@pytest.fixture
def ward(tmp_path, broker):
    with running_ward(tmp_path, broker.settings(), beds=numbered(2)) as running:
        yield running


@pytest.fixture
def puppets(ward, broker):
    with closing(Puppets(broker.settings())) as beds:
        yield beds


def metrics(client) -> dict:
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


def wait_for_update(ward, condition) -> dict:
    def first_update():
        with client.stream("GET", "/live") as stream:
            update = json.loads(next(stream.iter_lines()).removeprefix("data: "))
        return condition(update) and update

    client = ward.client("viewer")
    return wait_until(first_update)


def test_the_health_check_fails_while_alarms_cannot_arrive_or_be_stored(ward, broker):
    client = ward.client(None)
    wait_until(lambda: client.get("/health").is_success)
    broker.stop()
    ward.database.is_damaged = True
    wait_until(lambda: client.get("/health").json()["failing"] == ["broker", "damage"])
    assert client.get("/health").status_code == 503
    assert metrics(client)["dolor_ward_healthy",] == 0


def test_metrics_count_beds_and_alarms_name_none_and_go_to_listed_addresses_only(ward, puppets):
    client = ward.client(None)
    puppets.show("bed1", "bed2")
    puppets.ring("bed2")
    wait_until(lambda: metrics(client)["dolor_ward_unanswered_alarms", "pain"] == 1)
    wait_until(lambda: metrics(client)["dolor_ward_beds", "quiet"] == 1)
    wait_until(lambda: 0.5 < metrics(client)["dolor_ward_longest_wait_seconds",] < 600)
    assert "bed2" not in client.get("/metrics").text
    force_setattr(ward.config.server, "metrics_from", ("192.0.2.0/24",))
    assert client.get("/metrics").status_code == 403


def test_only_a_bed_that_names_a_study_counts_as_validated(ward, puppets):
    puppets.show("bed1", validated=True)
    puppets.show("bed2", validated=True, study="a study")
    words = "Not validated on patients at 1 of 2 beds."
    wait_for_update(ward, lambda update: update["ward"]["validation"] == words)
    assert ward.client().get("/handover").text.count(words) == 1


def test_a_bed_that_cannot_be_drawn_hides_no_other_beds_alarm(ward, puppets, monkeypatch):
    tile_of = live.tile_of
    monkeypatch.setattr(live, "tile_of", lambda b, *more: tile_of(b.id == "bed2" and b, *more))
    puppets.ring("bed2")
    update = wait_for_update(
        ward, lambda got: got["ward"]["ringing"] and got["tiles"]["bed1"]["headline"] == "Not shown"
    )
    assert update["tiles"]["bed2"]["headline"] == "Pain alarm"
