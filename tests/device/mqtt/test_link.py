"""A bed's connection, to a real Mosquitto."""

import tracemalloc

import pytest
from paho.mqtt import publish

from dolor.protocol import connect
from dolor.protocol.messages import Pause, encode
from tests.support.beds import ScriptedBed, alerts_in
from tests.support.broker import wait_until


def test_two_devices_with_one_id_both_raise_an_alarm(broker, monkeypatch):
    settings = broker.settings()
    with ScriptedBed(settings) as first:
        with ScriptedBed(settings) as second:
            for bed in (first, second):
                (alarm,) = wait_until(lambda bed=bed: alerts_in(bed.push(None)), 90)
                assert (alarm.kind, alarm.reason) == ("technical", connect.NAME_IN_USE)
        monkeypatch.setattr(connect, "EVICTED_WITHIN_S", 0.5)
        broker.subscribe(receipts=True)
        wait_until(lambda: first.push(None) is not None and not first.alarms, 90)


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_huge_retained_command_is_not_read_into_memory(broker, protocol):
    host, port, _ = broker.settings().address
    publish.single("dolor/bed1/command", b" " * (30 << 20), 1, True, host, port)
    tracemalloc.start()
    with ScriptedBed(broker.settings(protocol=protocol)) as bed:

        def obeys():
            publish.single("dolor/bed1/command", encode(Pause(by="n")), 1, False, host, port)
            bed.push(None)
            return bed.status().pause_left_s

        wait_until(obeys, 60)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 10 << 20


def test_an_alert_that_never_left_is_told_of_at_the_end(broker, caplog):
    settings = broker.settings()
    broker.stop()
    with ScriptedBed(settings) as bed:
        bed.play(calm=30, pain=10)
    assert "1 alert events were not delivered" in caplog.text
