"""A real ward on a loopback port, and a signed-in client for it."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from argon2 import PasswordHasher

from dolor.protocol.settings import MqttSettings
from dolor_ward.accounts import ROLES
from dolor_ward.clocks import now
from dolor_ward.database import Database
from dolor_ward.server import Server
from dolor_ward.settings import ServerSettings, WardConfig, WardSettings
from dolor_ward.station import Station
from dolor_ward.tiles import Tile, tile_of
from dolor_ward.web.app import make_app
from tests.support.beds import ScriptedBed
from tests.support.broker import PATIENCE_S, Broker, free_port, wait_until

PASSWORD = "correct horse battery"
_CHEAP_HASH = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1).hash(PASSWORD)


class RunningWard:
    """It has one user for each role, named after it, and can be stopped and started again."""

    def __init__(self, folder: Path, mqtt: MqttSettings, beds: dict | None = None, **ward) -> None:
        self.path = folder / "ward.db"
        settings = WardSettings(**{"silent_after_s": 60, **ward})
        self.config = WardConfig(settings, ServerSettings(port=free_port()), mqtt, beds or {})
        self.url = self.config.server.url

    def start(self, connected: bool = True) -> "RunningWard":
        self.database = database_with_users(self.path)
        self.station = Station(self.config, self.database)
        self._server = Server(make_app(self.station), self.config.server)
        self._thread = threading.Thread(target=self._server.serve_until_stopped)
        self._thread.start()
        wait_until(lambda: self._server.started and not (connected and self.station.broker_fault))
        return self

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        self.database.close()

    def tile(self, bed: str = "bed1") -> Tile | None:
        with self.station.lock:
            state = self.station.beds.get(bed)
            return state and tile_of(state, now())

    def wait_for(self, headline: str, bed: str = "bed1") -> Tile:
        return wait_until(lambda: (tile := self.tile(bed)) and tile.headline == headline and tile)

    def client(self, name: str | None = "nurse") -> httpx.Client:
        return ward_client(self.url, name)


class WardProcess:
    """`dolor ward` itself, held to one core, with the same users. `stop` kills it."""

    def __init__(self, folder: Path, broker: Broker) -> None:
        self.path, self._settings, port = folder / "ward.db", folder / "ward.toml", free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._settings.write_text(f"[server]\nport = {port}\n{broker.toml()}")
        database_with_users(self.path).close()

    def start(self) -> None:
        command = [sys.executable, "-m", "dolor", "ward", "--config", self._settings]
        core = str(min(os.sched_getaffinity(0)))
        self.process = subprocess.Popen(["taskset", "--cpu-list", core, *command])

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> "WardProcess":
        self.start()
        retrying = httpx.HTTPTransport(retries=8)
        with httpx.Client(transport=retrying, timeout=PATIENCE_S) as client:
            client.get(self.url)
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def database_with_users(path: Path) -> Database:
    database = Database(path)
    with database.writing() as connection:
        users = [(role, role, _CHEAP_HASH) for role in ROLES]
        connection.executemany("INSERT OR IGNORE INTO users VALUES (?, ?, ?)", users)
    return database


def ward_client(url: str, name: str | None = "nurse") -> httpx.Client:
    client = httpx.Client(base_url=url, timeout=PATIENCE_S, trust_env=False, verify=False)
    if name:
        client.post("/sign-in", data={"name": name, "password": PASSWORD})
        token = re.search(r'data-form-token="(\w+)"', client.get("/").text)[1]
        client.headers["X-Form-Token"] = token
    return client


@contextmanager
def running_ward(folder: Path, mqtt: MqttSettings, **options) -> Iterator[RunningWard]:
    ward = RunningWard(folder, mqtt, **options).start()
    try:
        yield ward
    finally:
        ward.stop()


class ThreadedBed:
    """A real bed in its own thread. It shows `face` ten times as fast as life; None stalls it."""

    def __init__(self, mqtt: MqttSettings, face: str | None = "calm", **bed) -> None:
        self.bed = ScriptedBed(mqtt, **bed)
        self.face = face
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self.bed.play(**{face or "calm": 30})

    def _run(self) -> None:
        while not self._stop.wait(0.1):
            face = self.face
            self.bed.play(**{face: 1}) if face else self.bed.push(None)

    def __enter__(self) -> "ThreadedBed":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        self.bed.close()
