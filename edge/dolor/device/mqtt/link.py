"""One bed's connection to the broker, kept up for as long as the bed runs."""

import logging
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from dolor.protocol import topics
from dolor.protocol.connect import KEEPALIVE_S, MAX_RECONNECT_DELAY_S, Evictions, make_client
from dolor.protocol.settings import MqttSettings

FIRST_CONNECTION_S = 5.0
STALL_S = 3.0  # a broker that takes nothing for this long is not waited for
MAX_UNACKNOWLEDGED = 200
MAX_UNWRITTEN = 200
MIN_RECONNECT_DELAY_S = 0.25
SEND_BUFFER_BYTES = 32 * 1024

log = logging.getLogger(__name__)


class Session:
    """One connection, with a client of its own.

    paho would carry its queue over to the next connection, and so send old statuses after new
    ones. What is worth sending again is in the outbox.
    """

    def __init__(self, client: Client) -> None:
        self.client = client
        self.up = False
        self.ended = threading.Event()
        self.network_thread: threading.Thread | None = None
        self.refusals: dict[int, str] = {}  # by message id
        self.unwritten: deque[MQTTMessageInfo] = deque()
        self.stalled = False

    def send(self, topic: str, payload: bytes, qos: int, retain: bool) -> MQTTMessageInfo | None:
        sent = self.client.publish(topic, payload, qos, retain)
        return None if sent.rc else sent

    def end(self) -> None:
        self.ended.set()
        if isinstance(connection := self.client.socket(), socket.socket):
            with suppress(OSError):  # beneath TLS, which the network thread may be using
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        with suppress(AttributeError):  # paho trips if its thread ends during this call
            self.client.loop_stop()
        self.client.user_data_set(None)  # without the cycle, its descriptors are freed at once


class Link:
    """Any thread may publish. Handlers run on the network thread, and must be quick."""

    def __init__(self, settings: MqttSettings, bed: str, will: Callable[[], bytes]) -> None:
        self._settings = settings
        self._bed = bed
        self._will = will
        self._handlers: dict[str, Callable[[MQTTMessage], None]] = {}
        self._retained: dict[str, tuple[bytes, int]] = {}
        self._first_attempt_over = threading.Event()
        self._closing = threading.Event()
        self._session = self._new_session()  # bad credentials are refused now, not in the thread
        self.on_connect: Callable[[], None] = lambda: None
        self.fault: str | None = None  # why it is not connected
        self.evictions = Evictions()

    @property
    def session(self) -> Session | None:
        session = self._session
        return session if session.up and not session.ended.is_set() else None

    @property
    def connected(self) -> bool:
        return self.session is not None

    def start(self) -> None:
        """Wait for the first attempt, briefly: a fast replay could be over before it is."""
        threading.Thread(target=self._stay_connected, name="mqtt-link", daemon=True).start()
        self._first_attempt_over.wait(FIRST_CONNECTION_S)

    def subscribe(self, subtopic: str, handler: Callable[[bytes], None]) -> None:
        """Hand over what arrives under this bed, unless it is retained and so of unknown age."""
        name = topics.topic(self._bed, subtopic)
        self.listen(
            name, lambda message: None if message.retain else handler(bytes(message.payload))
        )

    def listen(self, topic: str, handler: Callable[[MQTTMessage], None]) -> None:
        self._handlers[topic] = handler
        if session := self.session:
            self._subscribe(session.client, topic)

    def publish(self, subtopic: str, payload: bytes, qos: int = 0, retain: bool = False) -> bool:
        """Send now or not at all, except that a retained one is sent on every new connection."""
        name = topics.topic(self._bed, subtopic)
        if retain:
            self._retained[name] = payload, qos
        return self.send(name, payload, qos, retain) is not None

    def send(self, topic: str, payload: bytes, qos: int, retain: bool) -> MQTTMessageInfo | None:
        session = self.session
        return session.send(topic, payload, qos, retain) if session else None

    def stream(self, subtopic: str, payload: bytes) -> bool:
        """Send at QoS 0 from one thread, at the pace of a live broker. A stalled one gets none."""
        session = self.session
        if session is None:
            return False
        if len(session.unwritten) >= MAX_UNWRITTEN:
            with suppress(RuntimeError):  # the connection ended under it
                session.unwritten[0].wait_for_publish(0 if session.stalled else STALL_S)
            session.stalled = not is_done(session.unwritten[0])
            if session.stalled:
                return False
            session.unwritten.popleft()
        sent = session.send(topics.topic(self._bed, subtopic), payload, 0, False)
        if sent is not None:
            session.unwritten.append(sent)
        return sent is not None

    def close(self) -> None:
        self._closing.set()
        if session := self.session:
            session.client.disconnect()
            session.ended.wait(1)

    def _new_session(self) -> Session:
        client = make_client(
            self._settings, f"dolor-{self._bed}", reconnect=False, max_queued=MAX_UNACKNOWLEDGED
        )
        session = Session(client)
        client.user_data_set(session)
        client.on_connect = self._on_connect
        client.on_disconnect = self._on_disconnect
        client.on_message = self._on_message
        client.on_publish = self._on_publish
        client.on_socket_open = _send_without_delay
        return session

    def _stay_connected(self) -> None:
        delay_s = MIN_RECONNECT_DELAY_S
        while True:
            started_s = time.monotonic()
            try:
                self._hold_session()
            except Exception as error:  # whatever it was, this thread must try again
                self._note_fault(getattr(error, "strerror", None) or str(error))
            self.evictions.ended()
            self._first_attempt_over.set()
            if time.monotonic() - started_s > KEEPALIVE_S:
                delay_s = MIN_RECONNECT_DELAY_S
            if self._closing.wait(delay_s):
                return
            delay_s = min(2 * delay_s, MAX_RECONNECT_DELAY_S)

    def _hold_session(self) -> None:
        if self._session.ended.is_set():
            self._session = self._new_session()  # which also picks up a renewed certificate
        session = self._session
        try:
            session.client.will_set(topics.topic(self._bed, topics.STATUS), self._will(), 1, True)
            session.client.reconnect()
            session.client.loop_start()
            deadline_s = time.monotonic() + KEEPALIVE_S
            while not session.ended.wait(2):
                thread = session.network_thread
                if not (thread.is_alive() if thread else time.monotonic() < deadline_s):
                    raise OSError("no sound answer from the broker")
        finally:
            session.end()

    def _on_connect(
        self, client: Client, session: Session, flags: Any, reason: ReasonCode, properties: Any
    ) -> None:
        session.network_thread = threading.current_thread()
        if reason.is_failure:
            self._note_fault(describe(reason))
        elif self._closing.is_set():
            client.disconnect()
        else:
            if self.fault:
                log.info("connected to %s", self._settings.broker)
            session.up, self.fault = True, None
            self.evictions.connected()
            for topic in list(self._handlers):
                self._subscribe(client, topic)
            for topic, (payload, qos) in list(self._retained.items()):
                session.send(topic, payload, qos, True)
            self.on_connect()
        self._first_attempt_over.set()

    def _on_disconnect(self, client: Client, session: Session, *_: Any) -> None:
        if not self._closing.is_set() and (session.up or self.fault is None):
            self._note_fault("connection lost")
        session.ended.set()

    def _on_message(self, client: Client, session: Session, message: MQTTMessage) -> None:
        if handler := self._handlers.get(message.topic):
            handler(message)

    def _on_publish(
        self, client: Client, session: Session, mid: int, reason: ReasonCode, properties: Any
    ) -> None:
        if reason.is_failure:
            session.refusals[mid] = describe(reason)
        else:
            session.refusals.pop(mid, None)

    def _subscribe(self, client: Client, topic: str) -> None:
        if self._settings.protocol == "5":
            # Keeps the mark on a retained message that arrives while connected, too.
            client.subscribe(topic, options=SubscribeOptions(qos=1, retainAsPublished=True))
        else:
            client.subscribe(topic, qos=1)

    def _note_fault(self, fault: str) -> None:
        if self.fault is None:  # once an outage
            log.warning("%s: %s; trying again", self._settings.broker, fault)
        self.fault = fault


def is_done(sent: MQTTMessageInfo) -> bool:
    """Whether it was written (QoS 0) or the broker has answered, if only to refuse (QoS 1)."""
    return not sent.rc and sent.is_published()


def describe(reason: ReasonCode) -> str:
    return str(reason).lower().replace("authorized", "authorised")


def _send_without_delay(client: Client, session: Session, connection: Any) -> None:
    # An alert follows an assessment, and Nagle's rule would hold it for 40 ms.
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # The default buffer would hide an hour of assessments from a stalled broker.
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
