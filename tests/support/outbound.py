"""Beds that say just what a test wants, and a real ward with receivers set in its TOML."""

import itertools
import json
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from dolor.protocol.messages import AlertMessage, AssessmentMessage, StatusMessage, encode
from dolor.protocol.topics import ALERT, ASSESSMENT, COMMAND, STATUS, topic
from dolor_ward.settings import load_ward_config
from tests.support.broker import Broker, toml_table, wait_until
from tests.support.wards import RunningWard

_STATE_AFTER = {
    "escalated": {"priority": "medium"},
    "acknowledged": {"acknowledged": True, "by": "nurse"},
    "reminded": {"acknowledged": False},
    "paused": {"paused": True},
    "resumed": {"paused": False},
    "cleared": {"active": False},
}


def tables(name: str, *contents: dict) -> str:
    """Return `[name]` as TOML, or for "notify" a `[[notify]]` for each."""
    header = "[[notify]]" if name == "notify" else f"[{name}]"
    return "".join(toml_table(header, keys) for keys in contents)


class Beds:
    """Any number of beds on one connection. Like real ones, they resend until the ward confirms."""

    def __init__(self, broker: Broker, **labels) -> None:
        self.alive: set[str] = set()
        self.sent: list[AlertMessage] = []
        self.unconfirmed: dict[tuple[str, int], AlertMessage] = {}
        self.labels = labels
        self._alarms: dict[str, AlertMessage] = {}
        self._started = time.monotonic()
        self._client = broker.subscribe(topic("+", COMMAND)).client
        self._client.on_message = self._on_command
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self) -> "Beds":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _on_command(self, client, userdata, message) -> None:
        receipt = json.loads(message.payload)
        self.unconfirmed.pop((receipt.get("id"), receipt.get("sequence")), None)

    def _run(self) -> None:
        for tenth in itertools.count():
            if self._stopping.wait(max(self._started + tenth / 10 - time.monotonic(), 0)):
                return
            for bed in sorted(self.alive)[tenth % 10 :: 10]:
                self.assess(bed)
            for message in list(self.unconfirmed.values()):
                if tenth % 10 == 0 and self._stamp()["time"] - message.time > 2:
                    self._client.publish(topic(message.bed, ALERT), encode(message), 1)

    def _stamp(self) -> dict:
        time_s = time.monotonic() - self._started
        clocks = {"wall_time": time.time(), "clock_synced": True, "uptime_s": time_s}
        return {"time": time_s, "boot": "b", "uptime_id": "u", **clocks}

    def switch_on(self, *beds: str) -> None:
        for bed in beds:
            status = StatusMessage(bed=bed, status="online", software="test", **self._stamp())
            self._client.publish(topic(bed, STATUS), encode(replace(status, **self.labels)))
            self.assess(bed)
        self.alive = self.alive | set(beds)

    def assess(self, bed: str, state: str = "no_signs", **fields) -> None:
        fields = {"score": 0.1, "can_alert": True, "baseline": "confirmed"} | self.labels | fields
        message = AssessmentMessage(bed=bed, state=state, **fields)
        self._client.publish(topic(bed, ASSESSMENT), encode(message))

    def raise_alarm(self, bed: str = "bed1", kind: str = "pain", reason="brow lowered") -> str:
        alarm = str(uuid.uuid4())
        fields = {"cause": "pain" if kind == "pain" else "sensors", **self.labels, **self._stamp()}
        self._send(
            AlertMessage(bed=bed, id=alarm, kind=kind, event="raised", reason=reason, **fields)
        )
        return alarm

    def tell(self, alarm: str, *events: str) -> None:
        for event in events:
            last = self._alarms[alarm]
            changes = {"by": None, **_STATE_AFTER[event], **self._stamp()}
            self._send(replace(last, event=event, sequence=last.sequence + 1, **changes))

    def _send(self, message: AlertMessage) -> None:
        self._alarms[message.id] = self.unconfirmed[message.id, message.sequence] = message
        self.sent.append(message)
        self._client.publish(topic(message.bed, ALERT), encode(message), 1)

    def wait_until_confirmed(self) -> None:
        wait_until(lambda: not self.unconfirmed)


@contextmanager
def ward_with(folder: Path, broker: Broker, toml: str, **ward) -> Iterator[RunningWard]:
    running, path = RunningWard(folder, broker.settings(), **ward), folder / "ward.toml"
    path.write_text(toml)
    read = load_ward_config(path)
    outbound = {name: getattr(read, name) for name in ("notify", "heartbeat", "hl7", "fhir")}
    running.config = replace(running.config, **outbound)
    running.start()
    try:
        yield running
    finally:
        running.stop()


def outbound_of(ward: RunningWard):
    return ward._server.config.app.state.outbound
