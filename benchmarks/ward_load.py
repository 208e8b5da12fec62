"""Time alerts from a bed's decision to a browser's screen, through exports and restarts.

Run from the repository: python -m benchmarks.ward_load

Alerts come from real agents, each with its own connection and outbox, given scripted scores. The
other beds stay calm and share one connection, as 500 agents would take more CPU than all that is
measured. The ward is held to one core.
"""

import logging
import multiprocessing
import random
import sqlite3
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from itertools import pairwise, product
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import click
import numpy as np
import psutil
from paho.mqtt.client import Client

from benchmarks.ward_history import fill
from dolor.core.records import SENSORS
from dolor.core.settings import AlarmSettings
from dolor.device.mqtt.delivery import HEARTBEAT_S
from dolor.protocol.connect import make_client
from dolor.protocol.messages import Acknowledge, AssessmentMessage, StatusMessage, encode
from dolor.protocol.settings import MqttSettings
from dolor.protocol.topics import ASSESSMENT, STATUS, topic
from tests.support.beds import ScriptedBed, alerts_in
from tests.support.broker import Broker
from tests.support.browsers import launched, signed_in_page
from tests.support.wards import WardProcess, ward_client

AGENTS = 50
EPISODE_EVERY_S, ANSWER_AFTER_S = 10, 5
SETTLE_S, EXPORTS_S = 5, 15
OUTAGE_S, RECOVERY_S = 5, 15
# The second frame after a change is the first that starts once the change has been painted.
NOTE_PAINTS = """() => {
    window.shownAt = {};
    new MutationObserver((changes) => {
        const ids = changes.flatMap(({ target }) => target.dataset.alerts.split(" "));
        requestAnimationFrame(() => requestAnimationFrame(() => {
            for (const id of ids) shownAt[id] ??= Date.now() / 1000;
        }));
    }).observe(document.body, { subtree: true, attributeFilter: ["data-alerts"] });
}"""


def scores(in_pain: bool, rng: random.Random) -> dict[str, Any]:
    return {
        "state": "pain_signs" if in_pain else "no_signs",
        "score": rng.uniform(0.6, 1) if in_pain else rng.uniform(0, 0.4),
        "can_alert": True,
        "threshold": 0.5,
        "used": ("face", "eda"),
        "sensors": dict.fromkeys(SENSORS, "ok"),
        "why": ("brow lowered", "eyes squeezed") if in_pain else (),
        "vitals": {"heart_rate_bpm": rng.gauss(75, 2), "skin_conductance_us": rng.gauss(5, 0.1)},
    }


def speak_for(bed: str, second: int, rng: random.Random, client: Client) -> None:
    assessment = AssessmentMessage(bed=bed, time=second, **scores(False, rng))
    client.publish(topic(bed, ASSESSMENT), encode(assessment))
    if rng.random() < 1 / HEARTBEAT_S:
        status = StatusMessage(bed=bed, time=second, status="online", state="no_signs")
        client.publish(topic(bed, STATUS), encode(status), retain=True)


def run_beds(mqtt: MqttSettings, beds: int, steady_s: int, pipe: Connection) -> None:
    """Send back when each alert was decided, how many are unconfirmed, and the worst lateness."""
    logging.disable()
    rng, decided_at, late_s = random.Random(0), {}, 0.0
    # Near an outage nobody answers, so that every alert must still reach the screen.
    answers_end_s = SETTLE_S + steady_s + EXPORTS_S - SETTLE_S
    alerts_end_s = SETTLE_S + steady_s + EXPORTS_S + 2 * OUTAGE_S + RECOVERY_S
    alarms = AlarmSettings(sustain_s=1, calm_s=1)
    with ExitStack() as stack:
        agents = {
            number: stack.enter_context(ScriptedBed(mqtt, None, alarms, id=f"bed{number}"))
            for number in rng.sample(range(1, beds + 1), min(AGENTS, beds))
        }
        for agent in agents.values():
            agent.play(calm=30)
        shared = make_client(mqtt, "calm-beds")
        shared.loop_start()
        pipe.send("ready")
        started_s = time.monotonic()
        for second, number in product(range(alerts_end_s + RECOVERY_S), range(1, beds + 1)):
            wait_s = started_s + second + number / beds - time.monotonic()
            late_s = max(late_s, -wait_s)
            if wait_s > 0.01:
                time.sleep(wait_s)
            if not (bed := agents.get(number)):
                speak_for(f"bed{number}", second, rng, shared)
                continue
            phase_s = (second + number) % EPISODE_EVERY_S
            if phase_s == ANSWER_AFTER_S and second < answers_end_s:
                for alarm in bed.alarms:
                    bed.tell(Acknowledge(id=alarm.id, by="nurse"))
            in_pain, before = phase_s == 0 and SETTLE_S <= second < alerts_end_s, time.time()
            for alert in alerts_in(bed.play(pain=in_pain, calm=not in_pain)):
                if (alert.kind, alert.event) == ("pain", "raised"):
                    decided_at[alert.id] = before
        pipe.send((decided_at, sum(bed.outbox_size for bed in agents.values()), late_s))


def report_delays(name: str, delays_s: list[float]) -> None:
    median, p99, worst = np.percentile(delays_s, [50, 99, 100])
    click.echo(
        f"{name}: {len(delays_s)} alerts, decision to screen "
        f"median {median:.2f} s, p99 {p99:.2f} s, worst {worst:.2f} s"
    )


def disturb(ward: WardProcess, broker: Broker, steady_s: int) -> dict[str, float]:
    """Run each phase in turn, and return when each began."""
    began_at, server = {"steady": time.time()}, psutil.Process(ward.process.pid)
    server.cpu_percent()
    time.sleep(steady_s)
    mebibytes = server.memory_info().rss / 2**20
    click.echo(f"the ward takes {server.cpu_percent():.0f}% of one core and {mebibytes:.0f} MiB")
    began = began_at["during 30-day FHIR exports"] = time.time()
    with closing(ward_client(ward.url)) as client:
        while time.time() < began + EXPORTS_S:
            with client.stream("GET", "/beds/bed1/export?format=fhir&period=all") as response:
                for _ in response.raise_for_status().iter_raw():
                    if time.time() > began + EXPORTS_S:
                        break
    for name, victim in (("ward", ward), ("broker", broker)):
        # An alert in the last second before a kill may be caught by it.
        began_at[f"{name} killed for {OUTAGE_S} s"] = time.time() - 1
        victim.stop()
        time.sleep(OUTAGE_S)
        victim.start()
        time.sleep(RECOVERY_S)
    return began_at


@click.command(help=__doc__)
@click.option("--beds", default=500, show_default=True)
@click.option("--steady", "steady_s", default=60, show_default=True, help="Undisturbed seconds.")
def main(beds: int, steady_s: int) -> None:
    spawn = multiprocessing.get_context("spawn")
    pipe, their_end = spawn.Pipe()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        fill(folder / "ward.db", beds=1, days=30, span_s=30)
        broker = stack.enter_context(Broker(folder))
        ward = stack.enter_context(WardProcess(folder, broker))
        page = signed_in_page(stack.enter_context(launched()), ward.url)
        page.evaluate(NOTE_PAINTS)
        arguments = broker.settings(), beds, steady_s, their_end
        spawn.Process(target=run_beds, args=arguments, daemon=True).start()
        their_end.close()
        pipe.recv()
        time.sleep(SETTLE_S)
        began_at = disturb(ward, broker, steady_s)
        decided_at, unconfirmed, late_s = pipe.recv()
        shown_at = page.evaluate("shownAt")
        with closing(sqlite3.connect(ward.path)) as database:
            query = "SELECT id FROM alert_events WHERE event = 'raised'"
            stored = Counter(alert_id for (alert_id,) in database.execute(query))

    click.echo(f"{beds} beds, whose assessments left at most {late_s:.2f} s late")
    for name, (start, end) in zip(began_at, pairwise([*began_at.values(), np.inf]), strict=True):
        within = [i for i, at in decided_at.items() if start <= at < end and i in shown_at]
        report_delays(name, [shown_at[i] - decided_at[i] for i in within])
    faults = {
        "never shown": len(decided_at.keys() - shown_at.keys()),
        "not stored exactly once": sum(stored[alert_id] != 1 for alert_id in decided_at),
        "unconfirmed at the beds": unconfirmed,
    }
    click.echo(f"of {len(decided_at)} alerts: " + ", ".join(f"{n} {f}" for f, n in faults.items()))
    raise SystemExit(any(faults.values()))


if __name__ == "__main__":
    main()
