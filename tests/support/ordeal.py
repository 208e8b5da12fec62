"""`dolor ward` killed at random moments while alarms come and its receivers fail in every way."""

import multiprocessing
import random
import re
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from dolor.cli import main
from dolor_ward.outbound.settings import Tier
from tests.support.broker import Broker, free_port, wait_until
from tests.support.outbound import Beds, tables
from tests.support.receivers import FhirStandIn, MllpServer, SmtpServer, Webhook

Tier("json://127.0.0.1")  # loads Apprise's services once, and not at each start
_PRELOADED = [
    __name__,
    *("dolor_ward.commands", "dolor_ward.server", "dolor_ward.web.app"),
    *(f"dolor_ward.outbound.{name}" for name in ("notifier", "alarm_manager", "fhir_server")),
]
_FATES = ("accept",) * 5 + ("refuse", "hang", "drop", "down")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Arrivals(NamedTuple):
    expected: int
    missing: int
    repeats: int  # with the id of the first, so that a receiver can drop them
    doubled: int  # what is still there twice after that


def _serve(settings: Path) -> None:
    sys.stderr = settings.with_name("ward.log").open("a")
    main(["ward", "--config", str(settings)])


def _tally(expected: set, arrivals: list[tuple]) -> Arrivals:
    """Each arrival is what it was about, and the id that it came with."""
    ids = defaultdict(set)
    for subject, identifier in arrivals:
        ids[subject].add(identifier)
    repeats = len(arrivals) - len({identifier for _, identifier in arrivals})
    doubled = sum(len(found) > 1 for found in ids.values())
    return Arrivals(len(expected), len(expected - ids.keys()), repeats, doubled)


def _reports(server: MllpServer) -> list[tuple]:
    arrivals = []
    for message in list(server.received):
        alarm, *rest = message["OBR.F3.R1.C1"].split(".")
        arrivals.append(((alarm, rest[1] if rest else "raised"), message["MSH.F10"]))
    return arrivals


def _observations(server: FhirStandIn) -> list[tuple]:
    return [
        ((found["component"][0]["valueString"], found["valueCodeableConcept"]["text"]), found["id"])
        for found in list(server.received)
        if found["code"]["text"].endswith(" alarm")
    ]


def run(folder: Path, broker: Broker, kills: int, seed: int = 0) -> dict[str, Arrivals]:
    rng, forks = random.Random(seed), multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(_PRELOADED)
    with ExitStack() as stack:
        receivers = Webhook(), SmtpServer(), MllpServer(), FhirStandIn()
        webhook, smtp, mllp, fhir = map(stack.enter_context, receivers)
        beds, settings = stack.enter_context(Beds(broker)), folder / "ward.toml"
        settings.write_text(
            f"[ward]\nsilent_after_s = 60\n[server]\nport = {free_port()}\n{broker.toml()}"
            + tables("notify", {"url": webhook.url}, {"url": smtp.url})
            + tables("hl7", {"host": "127.0.0.1", "port": mllp.port})
            + tables("fhir", {"url": fhir.url})
        )

        def notified() -> dict[str, list[str]]:
            hooks = "".join(message["message"] for message in list(webhook.received))
            mails = "".join(m.get_body(["plain"]).get_content() for m in list(smtp.received))
            return {"webhook": _UUID.findall(hooks), "SMTP": _UUID.findall(mails)}

        def tallies() -> dict[str, Arrivals]:
            events = {(message.id, message.event) for message in beds.sent}
            alarms = {alarm for alarm, _ in events}
            found = {
                name: _tally(alarms, list(zip(ids, ids, strict=True)))
                for name, ids in notified().items()
            }
            found["HL7"] = _tally(events, _reports(mllp))
            return found | {"FHIR": _tally(events, _observations(fhir))}

        def start() -> multiprocessing.Process:
            ward = forks.Process(target=_serve, args=(settings,), daemon=True)
            ward.start()
            stack.callback(ward.kill)
            return ward

        waiting: set[str] = set()
        for life in range(kills):
            ward = start()
            for receiver in receivers:
                receiver.mode = rng.choice(_FATES)
                receiver.stop() if receiver.mode == "down" else receiver.start()
            for _ in range(2):
                waiting.add(beds.raise_alarm(f"bed{rng.randrange(20)}"))
                # A nurse answers once told, so that every alarm is owed its notifications.
                for alarm in waiting.intersection(*notified().values()):
                    beds.tell(alarm, *["escalated"] * rng.randrange(2), "acknowledged", "cleared")
                    waiting.remove(alarm)
                time.sleep(rng.uniform(0, 0.4))
            # Most lives last until the ward is at work, however busy the machine is.
            if life == 0 or rng.random() < 0.8:
                beds.wait_until_confirmed()
                waiting.add(beds.raise_alarm(f"bed{rng.randrange(20)}"))
                time.sleep(rng.uniform(0, 0.3))
            assert ward.is_alive()
            ward.kill()
            ward.join()
        for receiver in receivers:
            receiver.mode = "accept"
            receiver.start()
        start()
        with suppress(AssertionError):
            wait_until(lambda: time.sleep(0.5) or not any(t.missing for t in tallies().values()))
        assert not fhir.invalid
        return tallies()
