"""The beds as an engineer sees them through the broker."""

import logging
import queue
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from dolor.core.errors import InputError
from dolor.protocol import messages, topics
from dolor.protocol.connect import make_client
from dolor.protocol.orders import ORDER_TOPIC, REPORT_TOPIC, Order, Report
from dolor.protocol.settings import MqttSettings
from dolor_tools.fleet.contents import printable

CONNECT_WITHIN_S = 20.0
RETAINED_QUIET_S = 0.3
MAX_WAITING_MESSAGES = 10_000

log = logging.getLogger(__name__)


@dataclass(slots=True)
class BedView:
    status: messages.StatusMessage | None = None
    report: Report | None = None

    @property
    def online(self) -> bool:
        return self.status is not None and self.status.status == "online"


class Fleet:
    """On entry, `beds` holds all that the broker has retained. `listen` keeps it current."""

    def __init__(self, settings: MqttSettings) -> None:
        self.beds: dict[str, BedView] = {}
        self._broker = settings.broker
        self._messages: queue.Queue[tuple[str, bytes]] = queue.Queue(MAX_WAITING_MESSAGES)
        self._answers: queue.Queue[str | None] = queue.Queue(1)
        self._client = make_client(settings, f"dolor-tools-{secrets.token_hex(6)}")
        self._client.on_connect = self._on_connect
        self._client.on_subscribe = lambda *_: self._answer(None)
        self._client.on_disconnect = lambda *_: self._answer("the broker closed the connection")
        self._client.on_message = self._on_message

    def __enter__(self) -> "Fleet":
        try:
            self._client.reconnect()
        except OSError as error:
            raise InputError(f"{self._broker}: {error.strerror or error}") from None
        self._client.loop_start()
        try:
            refusal = self._answers.get(timeout=CONNECT_WITHIN_S)
        except queue.Empty:
            refusal = f"no answer in {CONNECT_WITHIN_S:.0f} s"
        if refusal:
            self.__exit__()
            raise InputError(f"{self._broker}: {refusal}")
        # MQTT does not mark the end of the retained messages. They are over when no bed is new.
        known = -1
        while known < (known := sum(bool(b.status) + bool(b.report) for b in self.beds.values())):
            until_s = time.monotonic() + RETAINED_QUIET_S
            while (left_s := until_s - time.monotonic()) > 0:
                self.listen(left_s)
        return self

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def listen(self, timeout_s: float) -> None:
        """Wait for a message, and take in all that have come."""
        with suppress(queue.Empty):
            self._take(*self._messages.get(timeout=timeout_s))
            for _ in range(self._messages.qsize()):
                self._take(*self._messages.get_nowait())

    def send(self, bed: str, order: Order) -> None:
        # QoS 0, so that no broker keeps an order for a bed that is away.
        self._client.publish(topics.topic(bed, ORDER_TOPIC), msgspec.json.encode(order), qos=0)

    def _take(self, topic: str, payload: bytes) -> None:
        bed, subtopic = topics.split(topic)
        if not payload or len(payload) > messages.MAX_MESSAGE_BYTES:
            return
        view = self.beds.setdefault(bed, BedView())
        try:
            if subtopic == topics.STATUS:
                view.status = messages.decode(payload, messages.StatusMessage)
            else:
                view.report = msgspec.json.decode(payload, type=Report)
        except (InputError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
            log.warning("%s: %s", printable(topic), printable(str(error)[:200]))

    def _on_connect(self, client: Any, _data: Any, _flags: Any, reason: Any, _more: Any) -> None:
        if reason.is_failure:
            self._answer(f"the broker refused the connection: {reason}")
        else:
            wanted = (topics.STATUS, REPORT_TOPIC)
            client.subscribe([(topics.topic(topics.EVERY_BED, name), 0) for name in wanted])

    def _on_message(self, _client: Any, _data: Any, message: Any) -> None:
        with suppress(queue.Full):
            self._messages.put_nowait((message.topic, message.payload))

    def _answer(self, refusal: str | None) -> None:
        with suppress(queue.Full):
            self._answers.put_nowait(refusal)
