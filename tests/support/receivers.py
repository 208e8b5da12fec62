"""Receivers on loopback: real ntfy, SMTP and MLLP servers, a webhook and a FHIR stand-in.

All but ntfy can be told to `refuse`, to `hang`, or to take a message and then `drop` the line.
"""

import asyncio
import json
import shutil
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import hl7.mllp
import httpx
from aiosmtpd.controller import Controller
from fhir.resources.R4B.bundle import Bundle

from tests.support.broker import free_port, is_listening, require, wait_until


class LoopbackServer:
    def __init__(self) -> None:
        self.port = free_port()
        self.mode = "accept"
        self.received: list = []
        self.is_up = False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.mode = "accept"
        self.stop()

    def start(self) -> None:
        if not self.is_up:
            self._start()
        self.is_up = True

    def stop(self) -> None:
        if self.is_up:
            self._stop()
        self.is_up = False

    def wait_for(self, count: int = 1) -> list:
        wait_until(lambda: len(self.received) >= count)
        return list(self.received)


class Webhook(LoopbackServer):
    """Takes Apprise's `json://`, and heartbeats. Each message is noted with when it came."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__()
        self.url = f"json://127.0.0.1:{self.port}/pager"
        self._tls = tls

    def take(self, request: BaseHTTPRequestHandler, body: bytes) -> tuple[int, dict]:
        self.received.append({**json.loads(body or "{}"), "path": request.path, "at": time.time()})
        return 200, {}

    def _start(self) -> None:
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(size := int(self.headers.get("Content-Length", 0)))
                if self.command == "POST" and len(body) < max(size, 1):  # its sender was killed
                    return
                if owner.mode == "hang":
                    while owner.mode == "hang":
                        time.sleep(0.05)
                    return
                status, answer = (503, {}) if owner.mode == "refuse" else owner.take(self, body)
                if owner.mode != "drop":
                    content = json.dumps(answer).encode()
                    self.send_response(status)
                    self.send_header("Content-Length", str(len(content)))
                    self.end_headers()
                    self.wfile.write(content)

            do_GET = do_POST  # noqa: N815

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self._server.handle_error = lambda *_: None  # a ward that is killed breaks its line
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def _stop(self) -> None:
        self._server.shutdown()
        self._server.server_close()


class FhirStandIn(Webhook):
    """Validates each transaction with `fhir.resources`, and applies all of it or none."""

    def __init__(self, token: str | None = None, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(tls)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/r4"
        self.token = token
        self.resources: dict[str, dict] = {}
        self.invalid: list[str] = []
        self.dislikes = lambda resource: False

    def take(self, request: BaseHTTPRequestHandler, body: bytes) -> tuple[int, dict]:
        if self.token and request.headers["Authorization"] != f"Bearer {self.token}":
            return 401, {}
        bundle = json.loads(body)
        entries = bundle.get("entry", [])
        try:
            check_bundle(bundle)
            assert (request.path, bundle["type"]) == ("/r4", "transaction")
            assert request.headers["Content-Type"].startswith("application/fhir+json")
            for entry in entries:
                url = "{resourceType}/{id}".format(**entry["resource"])
                assert entry["request"] == {"method": "PUT", "url": url}
        except (ValueError, AssertionError) as error:
            self.invalid.append(repr(error))
            return 400, {}
        if any(self.dislikes(entry["resource"]) for entry in entries):
            return 422, {}
        self.received += [entry["resource"] for entry in entries]
        self.resources |= {entry["request"]["url"]: entry["resource"] for entry in entries}
        done = [{"response": {"status": "200 OK"}} for _ in entries]
        return 200, {"resourceType": "Bundle", "type": "transaction-response", "entry": done}

    def having(self, code: str) -> list[dict]:
        return [r for r in list(self.resources.values()) if r["code"]["coding"][-1]["code"] == code]


def check_bundle(bundle: dict) -> None:
    """The models' own checks, and the rules of R4 that they leave out."""
    Bundle.model_validate(bundle)
    entries = bundle.get("entry", [])
    assert len({entry["fullUrl"] for entry in entries}) == len(entries), "bdl-7"
    for entry in entries:
        resource = entry["resource"]
        has_value = any(name.startswith("value") for name in resource)
        assert not (has_value and "dataAbsentReason" in resource), "obs-6"
    _check_nothing_is_empty(bundle)


def _check_nothing_is_empty(value: object) -> None:
    assert value not in (None, "", [], {}), "ele-1"
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            _check_nothing_is_empty(part)


class MllpServer(LoopbackServer):
    """The `hl7` library's server and parser, which share no code with what builds the messages."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__()
        self.dislikes = lambda message: False
        self.connections = 0
        self._tls = tls

    async def _serve(self, reader, writer) -> None:
        self.connections += 1
        with suppress(asyncio.IncompleteReadError, OSError, asyncio.CancelledError):
            while True:
                message = await reader.readmessage()
                if self.mode == "hang":
                    while self.mode == "hang":
                        await asyncio.sleep(0.05)
                    break
                refused = self.mode == "refuse" or self.dislikes(message)
                if not refused:
                    self.received.append(message)
                if self.mode == "drop":
                    break
                writer.writemessage(message.create_ack("AR" if refused else "AA"))
                await writer.drain()
        writer.close()

    async def _run(self, listening: threading.Event) -> None:
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        server = await hl7.mllp.start_hl7_server(
            self._serve, "127.0.0.1", self.port, encoding="utf-8", ssl=self._tls
        )
        listening.set()
        await self._stopping.wait()
        server.close()

    def _start(self) -> None:
        listening = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=(self._run(listening),))
        self._thread.start()
        wait_until(listening.is_set)

    def _stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()


class SmtpServer(LoopbackServer):
    def __init__(self) -> None:
        super().__init__()
        people = "from=ward@example.org&to=charge@example.org"
        self.url = f"mailto://127.0.0.1:{self.port}?{people}&smtp=127.0.0.1&mode=insecure"

    async def handle_DATA(self, server, session, envelope) -> str:  # noqa: N802
        while self.mode == "hang":
            await asyncio.sleep(0.05)
        if self.mode == "refuse":
            return "451 Try later"
        self.received.append(message_from_bytes(envelope.content, policy=policy.default))
        return "421 Closing" if self.mode == "drop" else "250 OK"

    def _start(self) -> None:
        self._controller = Controller(
            self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=60
        )
        self._controller.start()

    def _stop(self) -> None:
        self._controller.stop()


class NtfyServer(LoopbackServer):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.url = f"ntfy://127.0.0.1:{self.port}/ward?mode=private&image=no"
        self._folder = folder
        require(shutil.which("ntfy"), "ntfy")

    def _start(self) -> None:
        config = self._folder / "ntfy.yml"
        config.write_text(
            f"listen-http: 127.0.0.1:{self.port}\ncache-file: {self._folder / 'ntfy.db'}\n"
            "visitor-request-limit-exempt-hosts: 127.0.0.1\nlog-level: error\n"
        )
        self._process = subprocess.Popen(["ntfy", "serve", "--config", config])
        wait_until(lambda: is_listening(self.port))

    def _stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def messages(self) -> list[dict]:
        url = f"http://127.0.0.1:{self.port}/ward/json?poll=1&since=all"
        return [json.loads(line) for line in httpx.get(url, verify=False).text.splitlines()]
