"""Time an alert from decision to subscriber, and watch memory while the broker is away.

Run from the repository: python -m benchmarks.delivery_speed
"""

import logging
import queue
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import psutil

from dolor.protocol.messages import Acknowledge, AlertMessage, decode
from tests.support.beds import ScriptedBed, alerts_in
from tests.support.broker import Broker, wait_until


def latencies_ms(broker: Broker, state_dir: Path, alerts: int) -> list[float]:
    """Each runs from before the deciding window is scored, and so includes the commit to disk."""
    arrivals: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
    ward = broker.subscribe(receipts=True)
    confirm = ward.client.on_message

    def note_arrival(client: object, userdata: object, message: object) -> None:
        arrivals.put((time.perf_counter(), message.payload))  # type: ignore[attr-defined]
        confirm(client, userdata, message)

    ward.client.message_callback_add("dolor/+/alert", note_arrival)
    measured = []
    with ScriptedBed(broker.settings("bed1"), state_dir) as bed:
        for _ in range(alerts):
            bed.play(calm=30, pain=9)
            time.sleep(0.02)  # at a bed, the windows before have long since gone out
            started_s = time.perf_counter()
            [raised] = alerts_in(bed.play(pain=1))
            arrived_s, payload = arrivals.get(timeout=60)
            while decode(payload, AlertMessage) != raised:
                arrived_s, payload = arrivals.get(timeout=60)
            measured.append(1000 * (arrived_s - started_s))
            bed.tell(Acknowledge(id=raised.id, by="ward"))
    ward.close()
    return measured


def report_outage(broker: Broker, state_dir: Path, frozen: bool, hours: int) -> None:
    with ScriptedBed(broker.settings("bed1"), state_dir) as bed:
        wait_until(lambda: bed.link.connected)
        bed.play(calm=600, pain=20)
        (broker.freeze if frozen else broker.stop)()
        before = psutil.Process().memory_info().rss
        for _ in range(60 * hours):
            bed.play(calm=40, pain=20)
        grown_mib = (psutil.Process().memory_info().rss - before) / 2**20
        click.echo(
            f"broker {'frozen' if frozen else 'stopped'}, {hours} h with an episode a minute: "
            f"RSS +{grown_mib:.1f} MiB; {bed.status().delivery}"
        )
    (broker.thaw if frozen else broker.start)()


@click.command(help=__doc__)
@click.option("--alerts", default=500, show_default=True)
@click.option("--hours", default=1, show_default=True, help="Patient time in each outage.")
def main(alerts: int, hours: int) -> None:
    logging.disable()
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder), secure=True) as broker:
        report_outage(broker, Path(folder, "stopped"), False, hours)
        report_outage(broker, Path(folder, "frozen"), True, hours)
        measured = latencies_ms(broker, Path(folder, "timed"), alerts)
    median, p99, worst = np.percentile(measured, [50, 99, 100])
    click.echo(
        f"decision to subscriber over TLS, {alerts} alerts: "
        f"median {median:.1f} ms, p99 {p99:.1f} ms, worst {worst:.1f} ms"
    )


if __name__ == "__main__":
    main()
