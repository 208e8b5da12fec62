"""A real ward and a real bed in one thread, with the wire and every clock in the test's hands."""

import csv
import io
import re
import uuid
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from msgspec.structs import replace
from starlette.testclient import TestClient

from dolor.protocol import messages
from dolor_ward.clocks import now
from dolor_ward.settings import WardConfig
from dolor_ward.station import Station
from dolor_ward.web.app import make_app
from dolor_ward.web.live import Live
from tests.support.beds import ScriptedBed, alerts_in
from tests.support.broker import topic_of
from tests.support.wards import PASSWORD, database_with_users

EPOCH = 1_800_000_000.0
DAY_S = 86400


class Sandbox:
    """`true_s` is real time. The ward's and the bed's times of day are each off by an error."""

    def __init__(self, folder: Path, **bed) -> None:
        self.folder, self.true_s = folder, 1000.0
        self.ward_error_s, self.bed_error_s = 0.0, -3.5 * DAY_S
        self.is_linked = True
        self._bed_options, self._ward_powered_s = bed, 0.0
        self.station = self.bed = None
        self.outbox: list[messages.AlertMessage] = []
        self.alerts: list[tuple[float, messages.AlertMessage]] = []  # all made, with true times
        self._clients: dict[str, TestClient] = {}
        self._stack = ExitStack()
        ward_time = SimpleNamespace(
            time=self.ward_time, monotonic=lambda: self.true_s - self._ward_powered_s
        )
        for name, fake in {
            "dolor_ward.clocks.time": ward_time,
            "dolor_ward.stays.steady_clock_name": lambda: str(self._ward_powered_s),
            "dolor_ward.web.entries.OBEYED_WITHIN_S": 0,
            "dolor.device.clock.time": SimpleNamespace(
                time=lambda: EPOCH + self.true_s + self.bed_error_s,
                clock_gettime=lambda _: self.true_s - self._powered_s,
            ),
            "dolor.device.mqtt.reports.uptime_id": lambda: self._power_up,
            "dolor.device.mqtt.reports.is_clock_synced": lambda: False,
        }.items():
            self._stack.enter_context(patch(name, fake))
        self.start_ward()
        self.new_card()

    def ward_time(self) -> float:
        return EPOCH + self.true_s + self.ward_error_s

    @property
    def state(self):
        return self.station.beds["bed1"]

    @property
    def is_connected(self) -> bool:
        return self.is_linked and self.station is not None

    def start_ward(self, rebooted: bool = False) -> None:
        if rebooted:
            self._ward_powered_s = self.true_s
        database = database_with_users(self.folder / "ward.db")
        with database.writing() as connection:
            connection.execute("PRAGMA synchronous = OFF")
        station = self.station = Station(WardConfig(beds={"bed1": "Bed 1"}), database)
        station.broker_fault, station._publish = None, self._carry
        queue = station.recorder.write

        def write_now(*arguments) -> None:
            queue(*arguments)
            station.recorder._write_waiting()
            assert not station.recorder.failure

        station.recorder.write = write_now
        self._app = make_app(station)
        self._app.state.live = Live(self._app.state)
        self._clients = {
            name: TestClient(self._app, old.base_url, cookies=old.cookies, headers=old.headers)
            for name, old in self._clients.items()
        }

    def stop_ward(self) -> None:
        self.station.catch_up([self.state])
        self.station.database.close()
        self.station = None

    def new_card(self) -> None:
        self._card, self.outbox = self.folder / uuid.uuid4().hex, []
        self.power_cycle()

    def power_cycle(self) -> None:
        if self.bed:
            self.bed.close()
        self.true_s += 40
        self._powered_s, self._power_up = self.true_s - 20, uuid.uuid4().hex
        self.bed = ScriptedBed(state_dir=self._card, **self._bed_options)

    def play(self, **seconds: int) -> None:
        for face, count in seconds.items():
            for _ in range(count):
                self.true_s += 1
                self._send(self.bed.play(**{face: 1}))
        self.heartbeat()

    def heartbeat(self) -> None:
        """Late events come before the status that would place them, as they do from a broker."""
        self._send([])
        if self.is_connected:
            status = self.bed.status()
            self.hear(replace(status, delivery=replace(status.delivery, outbox=len(self.outbox))))

    def hear(self, message: messages.Message) -> None:
        self.station.hear(topic_of(message), messages.encode(message), False, now())
        assert not self.state.is_garbled(now())

    def _send(self, made: list) -> None:
        self.alerts += [(self.true_s, alert) for alert in alerts_in(made)]
        self.outbox += alerts_in(made)
        while self.is_connected and self.outbox:
            self.hear(self.outbox.pop(0))
        for message in made:
            if self.is_connected and isinstance(message, messages.AssessmentMessage):
                self.hear(message)

    def _carry(self, _, command) -> bool:
        if isinstance(command, messages.Received) or not self.is_linked:
            return self.is_linked
        self.true_s += 0.01
        self._send(self.bed.tell(command))
        status = self.bed.status()
        ok = any(done.request_id == command.request_id for done in status.log)
        said = {"command": command.name, "by": command.by, "request_id": command.request_id}
        self.hear(messages.ReplyMessage(bed="bed1", stay=status.stay, ok=ok, **said))
        if ok:
            self.heartbeat()
        return True

    def client(self, name: str = "nurse") -> TestClient:
        if name not in self._clients:
            client = self._clients[name] = TestClient(self._app, "http://localhost")
            page = client.post("/sign-in", data={"name": name, "password": PASSWORD})
            client.headers["X-Form-Token"] = re.search(r'data-form-token="(\w+)"', page.text)[1]
        return self._clients[name]

    def post(self, action: str, by: str = "nurse", **fields):
        self.true_s += 0.1
        return self.client(by).post(f"/beds/bed1/{action}", data=fields)

    def page(self, path: str = "/beds/bed1") -> str:
        return self.client().get(path).raise_for_status().text

    def export(self, query: str = "period=all", kind: str = "csv") -> list[dict]:
        content = self.page(f"/beds/bed1/export?format={kind}&{query}")
        return list(csv.DictReader(io.StringIO(content.lstrip("\ufeff"))))

    def close(self) -> None:
        self.bed.close()
        if self.station:
            self.stop_ward()
        self._stack.close()
