"""Failures that users of similar devices have reported. The drivers' tests have the rest."""

import contextlib
import json
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from dolor.demo.simulation.signals import SimulatedSignals
from dolor.device import clock
from dolor.device.mqtt.outbox import Outbox
from tests.support.beds import ScriptedBed, python_with_beds, raise_pain
from tests.support.disks import DAMAGE, full_disk

RATE_HZ = 256
NOISE_MV = np.random.default_rng(0).normal(0, 0.004, 20 * RATE_HZ)
ONE_BEAT_MV = NOISE_MV + np.exp(-(((np.arange(len(NOISE_MV)) / RATE_HZ - 10) / 0.014) ** 2))


def strict_json(line):
    return json.loads(line, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    "beatless_mv",
    [0.0, 1.5, np.nan, NOISE_MV, ONE_BEAT_MV],
    ids=["flat", "railed", "missing", "asystole", "one beat"],
)
def test_an_ecg_without_beats_is_unusable_until_they_return(tmp_path, broker, beatless_mv):
    blocks = SimulatedSignals(0, RATE_HZ).blocks(0, 50, 0)
    ecg_mv = np.concatenate([block.values for block in blocks if block.signal == "ecg"])
    ecg_mv[15 * RATE_HZ : 35 * RATE_HZ] = beatless_mv
    rows = np.column_stack([np.arange(len(ecg_mv)) / RATE_HZ, ecg_mv])
    np.savetxt(tmp_path / "ecg.csv", rows, "%.6f", ",", header="time,ecg", comments="")
    ward = broker.subscribe()
    options = ["--signals", tmp_path / "ecg.csv", "--features", "--json", "--broker", broker.url]
    output = subprocess.check_output([sys.executable, "-m", "dolor", "replay", *options])
    ward.wait_for("status", status="offline")
    assert all(strict_json(message.payload) for message in ward.raw)
    records = map(strict_json, output.splitlines())
    at = {record["time"]: record for record in records if record["type"] == "assessment"}
    for time_s in range(22, 36):
        assert at[time_s]["sensors"]["ecg"] != "ok"
        assert set(at[time_s]["features"].values()) == {None}
        assert "heart_rate_bpm" not in at[time_s]["vitals"]
    for time_s in (14, 45, 50):
        assert at[time_s]["sensors"]["ecg"] == "ok"
        assert 50 < at[time_s]["features"]["ecg.heart_rate_bpm"] < 100


HOUR_WITHOUT_A_BROKER = """
import json, logging, os, psutil
logging.disable()
bed = ScriptedBed(MqttSettings(sys.argv[1], outbox_limit=20), Path(sys.argv[2]))
bed.play(calm=600, pain=20)
os.kill(int(sys.argv[3]), int(sys.argv[4]))
before = psutil.Process().memory_info().rss
for _ in range(60):
    bed.play(calm=40, pain=20)
health = bed.status().delivery
grown = psutil.Process().memory_info().rss - before
print(json.dumps([grown, health.outbox, health.dropped_alerts, health.dropped_assessments]))
"""


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["stopped", "frozen"])
def test_an_hour_without_a_broker_takes_no_memory_and_counts_what_it_drops(broker, tmp_path, blow):
    arguments = broker.url, str(tmp_path), str(broker.pid), str(blow.value)
    output = python_with_beds(HOUR_WITHOUT_A_BROKER, *arguments).communicate()[0]
    grown_bytes, outbox, dropped_alerts, dropped_assessments = json.loads(output)
    assert grown_bytes < 5e6
    assert outbox == 20
    assert dropped_alerts >= 40
    # The kernel takes some on a frozen broker's behalf, and may have room for all.
    assert dropped_assessments > 3000 or blow == signal.SIGSTOP


def test_messages_say_whether_the_clock_is_synchronised(monkeypatch):
    def kernel(answer):
        answer.contents.max_error_us = error_us
        return 5  # TIME_ERROR, which chrony leaves set unless it also keeps the hardware clock

    error_us = 16_000_000
    monkeypatch.setattr(clock, "_adjtimex", kernel)
    with ScriptedBed() as bed:
        assert (raise_pain(bed).clock_synced, bed.status().clock_synced) == (False, False)
        error_us = 20_000
        assert (raise_pain(bed).clock_synced, bed.status().clock_synced) == (True, True)


WRITE_FOR_EVER = """
import itertools
from dolor.device.mqtt.outbox import Outbox
outbox = Outbox(Path(sys.argv[1]), 10_000)
for number in itertools.count():
    name = f"{sys.argv[2]}-{number}"
    outbox.commit([AlertMessage(bed="b", id=name, kind="pain", event="raised")], {})
    print(name, flush=True)
"""


def test_a_kill_during_writes_loses_no_committed_alert(tmp_path):
    rng, committed = random.Random(0), set()
    for run in range(5):
        with python_with_beds(WRITE_FOR_EVER, str(tmp_path / "outbox"), str(run)) as writer:
            committed.add(writer.stdout.readline().strip())
            time.sleep(rng.uniform(0, 0.05))
            writer.kill()
            committed.update(line.strip() for line in writer.stdout if line.endswith("\n"))
    outbox = Outbox(tmp_path / "outbox", 10_000)
    assert outbox.take_loss() is None
    assert {entry.alert.id for entry in outbox.entries} >= committed


@pytest.mark.parametrize("damage", ["truncated", "junk", "unwritable"])
def test_a_bad_outbox_is_reported_and_new_alerts_are_still_published(broker, tmp_path, damage):
    ward = broker.subscribe()
    with ScriptedBed(state_dir=tmp_path) as bed:
        raise_pain(bed)
    path = tmp_path / "outbox-bed1.sqlite"
    if damage in DAMAGE:
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    with (
        contextlib.nullcontext() if damage in DAMAGE else full_disk(),
        ScriptedBed(broker.settings(), tmp_path) as bed,
    ):
        raised = raise_pain(bed)
        ward.wait_for("alert", id=raised.id, event="raised")
        ward.wait_for("alert", cause="storage", event="raised")
