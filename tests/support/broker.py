"""A real Mosquitto on a free loopback port: fixtures `broker` and `secure_broker`."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
import trustme

from dolor.protocol import topics
from dolor.protocol.connect import make_client
from dolor.protocol.messages import Message
from dolor.protocol.settings import MqttSettings
from dolor_ward.site.broker import broker_rules

SHIPPED = Path(__file__).parents[2] / "systemd" / "mosquitto"
MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
PATIENCE_S = 60.0


def wait_until(condition: Callable[[], Any], timeout_s: float = PATIENCE_S) -> Any:
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout_s} s: {condition}"
        time.sleep(0.01)
    return value


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def require(found: str | None, program: str) -> str:
    """Skip the test if the program was not found, unless under CI."""
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found


def toml_table(header: str, keys: dict) -> str:
    return f"{header}\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def topic_of(message: Message) -> str:
    return topics.topic(message.bed, message.__struct_config__.tag)


class Subscriber:
    """Collects messages, through outages too. With `receipts` it confirms alerts."""

    def __init__(self, settings: MqttSettings, topic: str, receipts: bool) -> None:
        self.raw: list = []  # paho's messages, each with `.topic`, `.payload`, `.retain`, `.qos`
        self.receipts = receipts
        self.subscribed = threading.Event()
        self.client = make_client(settings, f"test-{uuid.uuid4().hex}")
        self.client.on_connect = lambda *_: self.client.subscribe(topic, qos=1)
        self.client.on_subscribe = lambda *_: self.subscribed.set()
        self.client.on_disconnect = lambda *_: self.subscribed.clear()
        self.client.on_message = self._on_message
        self.client.loop_start()
        assert self.subscribed.wait(PATIENCE_S)

    def _on_message(self, client, userdata, message) -> None:
        self.raw.append(message)
        if self.receipts and message.topic.endswith("/alert"):
            alert = json.loads(message.payload)
            receipt = {"command": "received", "id": alert["id"], "event": alert["event"]}
            client.publish(message.topic.removesuffix("alert") + "command", json.dumps(receipt), 1)

    def messages(self, subtopic: str, **fields: Any) -> list[dict]:
        """Return the JSON objects so far whose topic ends so, and that have these values."""
        found = [json.loads(m.payload) for m in list(self.raw) if m.topic.endswith(f"/{subtopic}")]
        return [m for m in found if all(m.get(name) == value for name, value in fields.items())]

    def wait_for(self, subtopic: str, timeout_s: float = PATIENCE_S, **fields: Any) -> dict:
        return wait_until(lambda: self.messages(subtopic, **fields), timeout_s)[0]

    def publish(self, topic: str, payload: dict | bytes | str, retain: bool = False) -> None:
        content = json.dumps(payload) if isinstance(payload, dict) else payload
        self.client.publish(topic, content, 1, retain).wait_for_publish(PATIENCE_S)

    def close(self) -> None:
        self.client.disconnect()
        self.client.loop_stop()


class Broker:
    """Plain and anonymous, or (`secure`) with the shipped config: TLS, certificates and the ACL.

    To change the rules, edit the file at `acl_path` and restart.
    """

    def __init__(self, folder: Path, secure: bool = False, extra_config: str = "") -> None:
        self.folder = folder
        self.port = free_port()
        self.url = f"{'mqtts' if secure else 'mqtt'}://127.0.0.1:{self.port}"
        self.acl_path = folder / "dolor.acl"
        self.ca_path = folder / "certs" / "ca.crt"
        self._authority = trustme.CA() if secure else None
        self._process: subprocess.Popen | None = None
        self._subscribers: list[Subscriber] = []
        self.ca_path.parent.mkdir(parents=True, exist_ok=True)
        config = "listener 8883\nallow_anonymous true\nset_tcp_nodelay true\n"
        config += "max_queued_messages 20000\n"
        if self._authority:
            config = (SHIPPED / "dolor.conf").read_text().replace("/etc/mosquitto", str(folder))
            self.acl_path.write_text(broker_rules({"bed1": "bed"}))
            self._authority.cert_pem.write_to_path(self.ca_path)
            self._issue("broker")
        config = config.replace("listener 8883", f"listener {self.port} 127.0.0.1")
        (folder / "mosquitto.conf").write_text(f"user {getpass.getuser()}\n{config}{extra_config}")

    def _issue(self, name: str) -> dict[str, str]:
        cert, key = (self.ca_path.with_name(f"{name}.{suffix}") for suffix in ("crt", "key"))
        if not cert.exists():
            host = "127.0.0.1" if name == "broker" else "client.invalid"
            issued = self._authority.issue_cert(host, common_name=name)
            issued.cert_chain_pems[0].write_to_path(cert)
            issued.private_key_pem.write_to_path(key)
        return {"cert_file": str(cert), "key_file": str(key)}

    def options(self, user: str = "ward") -> dict[str, Any]:
        """Return the `[mqtt]` keys for a bed's id, "ward", "deploy" or "homeassistant"."""
        if self._authority is None:
            return {"broker": self.url}
        return {"broker": self.url, "ca_file": str(self.ca_path), **self._issue(user)}

    def settings(self, user: str = "ward", **more: Any) -> MqttSettings:
        return MqttSettings(**{**self.options(user), **more})

    def toml(self, user: str = "ward", **more: Any) -> str:
        return toml_table("[mqtt]", self.options(user) | more)

    def subscribe(
        self, topic: str = "dolor/#", user: str = "ward", receipts: bool = False
    ) -> Subscriber:
        self._subscribers.append(Subscriber(self.settings(user), topic, receipts))
        return self._subscribers[-1]

    def start(self) -> None:
        with (self.folder / "mosquitto.log").open("a") as log:
            command = [MOSQUITTO, "-c", str(self.folder / "mosquitto.conf")]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(self._is_listening)

    def _is_listening(self) -> bool:
        assert self._process.poll() is None, (self.folder / "mosquitto.log").read_text()
        return is_listening(self.port)

    def stop(self) -> None:
        """Kill it, as a power cut would."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    @property
    def pid(self) -> int:
        return self._process.pid

    def freeze(self) -> None:
        """Stop it answering, with its connections left open."""
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._process.send_signal(signal.SIGCONT)

    def __enter__(self) -> "Broker":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        for subscriber in self._subscribers:
            subscriber.client.disconnect()
        self.stop()
        for subscriber in self._subscribers:
            subscriber.client.loop_stop()


def _running(folder: Path, secure: bool) -> Iterator[Broker]:
    require(MOSQUITTO, "mosquitto")
    with Broker(folder, secure) as running:
        yield running


@pytest.fixture
def broker(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Broker]:
    yield from _running(tmp_path_factory.mktemp("broker"), secure=False)


@pytest.fixture
def secure_broker(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Broker]:
    yield from _running(tmp_path_factory.mktemp("broker"), secure=True)
