"""Kill a bed, restart its broker and fill its disk at random, then account for every alert.

Run from the repository: python -m benchmarks.delivery_faults
"""

import itertools
import logging
import random
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import click

from dolor.protocol import topics
from dolor.protocol.messages import Acknowledge, AlertMessage, Received, decode, encode
from dolor.protocol.settings import MqttSettings
from tests.support.beds import ScriptedBed, alerts_in
from tests.support.broker import Broker, wait_until

RECEIPT_TIMEOUT_S = 3.0
WINDOWS_PER_S = 300
FAULTS = ("kill", "broker restart", "full disk", "full disk and kill", "broker down and kill")


def play_bed(broker: str, state_dir: Path) -> None:
    """Have episodes for ever, and print each event once it is known to be on disk."""
    logging.disable()
    bed = ScriptedBed(MqttSettings(broker, receipt_timeout_s=RECEIPT_TIMEOUT_S), state_dir)
    print(flush=True)
    unsure: list[AlertMessage] = []
    for face in itertools.cycle(["calm"] * 30 + ["pain"] * 12):
        unsure += alerts_in(bed.play(**{face: 1}))
        if not any(alarm.cause == "storage" for alarm in bed.alarms):
            while unsure:
                print(encode(unsure.pop(0)).decode(), flush=True)
        time.sleep(1 / WINDOWS_PER_S)


class BedProcess:
    def __init__(self, broker: Broker, state_dir: Path, committed: list[AlertMessage]) -> None:
        command = [sys.executable, "-m", __spec__.name, "--bed", broker.url, str(state_dir)]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert self._process.stdout is not None
        assert self._process.stdout.readline(), "the bed did not start"
        lines = (line for line in self._process.stdout if line.endswith(b"\n"))
        alerts = (decode(line, AlertMessage) for line in lines)
        self._reader = threading.Thread(target=committed.extend, args=(alerts,))
        self._reader.start()

    def fill_disk(self, full: bool) -> None:
        """Make every write to a file fail, as on a full disk."""
        size = 0 if full else resource.RLIM_INFINITY
        resource.prlimit(self._process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def kill(self) -> None:
        self._process.kill()
        self._reader.join()
        assert self._process.wait() == -9, "the bed died by itself"


class Acknowledger:
    """Keeps the first copy of each event, confirms it, and acknowledges every alarm."""

    def __init__(self, broker: Broker) -> None:
        self.events: dict[tuple[str, int], AlertMessage] = {}
        self.repeats = 0
        self._client = broker.subscribe(topics.topic("bed1", topics.ALERT)).client
        self._client.reconnect_delay_set(0.1, 0.2)
        self._client.on_message = lambda client, userdata, got: self._take(got.payload)

    def _take(self, payload: bytes) -> None:
        alert = decode(payload, AlertMessage)
        self.repeats += self.events.setdefault((alert.id, alert.sequence), alert) is not alert
        commands = topics.topic("bed1", topics.COMMAND)
        self._client.publish(commands, encode(Received(alert.id, alert.event, alert.sequence)), 1)
        if alert.event == "raised":
            self._client.publish(commands, encode(Acknowledge(id=alert.id, by="ward")), 1)


@click.command(help=__doc__)
@click.option("--faults", default=200, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--bed", "as_bed", type=(str, Path), hidden=True)
def main(faults: int, seed: int, as_bed: tuple[str, Path] | None) -> None:
    if as_bed:
        play_bed(*as_bed)
    rng = random.Random(seed)
    drawn = rng.choices(FAULTS, k=faults)
    committed: list[AlertMessage] = []
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        state_dir = Path(folder, "state")
        ward, bed = Acknowledger(broker), BedProcess(broker, state_dir, committed)
        try:
            for fault in drawn:
                time.sleep(rng.uniform(0, 0.5))
                if "broker" in fault:
                    broker.stop()
                bed.fill_disk("disk" in fault)
                time.sleep(rng.uniform(0, 0.4))
                if "kill" in fault:
                    bed.kill()
                    bed = BedProcess(broker, state_dir, committed)
                bed.fill_disk(False)
                if "broker" in fault:
                    broker.start()
        finally:
            bed.kill()
        with ScriptedBed(broker.settings(receipt_timeout_s=RECEIPT_TIMEOUT_S), state_dir) as last:
            wait_until(lambda: not last.outbox_size)
        damaged = len(list(state_dir.glob("*.damaged-*")))
    lost = sum(ward.events.get((alert.id, alert.sequence)) != alert for alert in committed)
    raised = Counter(alert.id for alert in ward.events.values() if alert.event == "raised")
    doubled = sum(count > 1 for count in raised.values())
    click.echo(f"faults: {dict(Counter(drawn))}")
    click.echo(f"committed: {len(committed)} events of {len({a.id for a in committed})} alerts")
    click.echo(f"received: {len(ward.events)} events, and {ward.repeats} repeats set aside")
    click.echo(f"lost: {lost}; raised twice: {doubled}; damaged files: {damaged}")
    sys.exit(bool(lost or doubled or damaged))


if __name__ == "__main__":
    main()
