"""A paho client set up from the `[mqtt]` table, for the device, the ward and the tools."""

import logging
import ssl
import time
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from dolor.core.errors import InputError
from dolor.protocol.messages import MAX_MESSAGE_BYTES
from dolor.protocol.settings import MqttSettings

KEEPALIVE_S = 10
MAX_RECONNECT_DELAY_S = 5
SESSION_EXPIRY_S = 24 * 3600
MAX_PACKET_BYTES = 2 * MAX_MESSAGE_BYTES
# Two clients with one name put each other off the broker for as long as both keep trying.
EVICTIONS, EVICTED_WITHIN_S = 3, 3 * MAX_RECONNECT_DELAY_S
NAME_IN_USE = "another device has the same id or certificate, and keeps taking the connection"


class Evictions:
    """Tells a contested name from an outage: the broker is there, but no connection lasts."""

    def __init__(self) -> None:
        self._count = 0
        self._since_s: float | None = None

    @property
    def contested(self) -> bool:
        lasted = self._since_s and time.monotonic() - self._since_s > EVICTED_WITHIN_S
        return self._count >= EVICTIONS and not lasted

    def connected(self) -> None:
        self._since_s = time.monotonic()

    def ended(self) -> None:
        """Call when a connection ends, and when an attempt fails."""
        brief = self._since_s is not None and time.monotonic() - self._since_s <= EVICTED_WITHIN_S
        self._count, self._since_s = self._count + 1 if brief else 0, None


class _BoundedClient(Client):
    """Version 3.1.1 cannot ask for small packets, and paho would read any size into memory.

    What is past the limit is read and dropped, so the payload is still refused as too large.
    """

    def _sock_recv(self, bufsize: int) -> bytes:
        del self._in_packet["packet"][MAX_PACKET_BYTES:]
        return super()._sock_recv(min(bufsize, MAX_PACKET_BYTES))


def make_client(
    settings: MqttSettings,
    client_id: str,
    persistent: bool = False,
    reconnect: bool = True,
    max_queued: int = 0,
) -> Client:
    """Return a client with its TLS, credentials and address set, that has not yet connected.

    Set its callbacks, then call `loop_start()`, which retries until the broker is there, or
    `reconnect()`, which tries once and raises OSError. The broker keeps a `persistent` client's
    subscriptions and QoS 1 messages while it is away. `max_queued` bounds paho's own QoS 1 queue.
    """
    version_5 = settings.protocol == "5"
    client = _BoundedClient(
        CallbackAPIVersion.VERSION2,
        client_id,
        clean_session=None if version_5 else not persistent,
        protocol=MQTTProtocolVersion.MQTTv5 if version_5 else MQTTProtocolVersion.MQTTv311,
        reconnect_on_failure=reconnect,
    )
    client.suppress_exceptions = True  # otherwise a failing callback ends the network thread
    client.on_log = _log_callback_failure
    client.max_queued_messages_set(max_queued)
    client.reconnect_delay_set(1, MAX_RECONNECT_DELAY_S)
    host, port, tls = settings.address
    if tls:
        client.tls_set_context(tls_context(settings.ca_file, settings.cert_file, settings.key_file))
    if settings.username:
        client.username_pw_set(settings.username, read_secret(settings.password_file))
    session: dict[str, Any] = {}
    if version_5:
        properties = Properties(PacketTypes.CONNECT)
        properties.MaximumPacketSize = MAX_PACKET_BYTES
        properties.SessionExpiryInterval = SESSION_EXPIRY_S if persistent else 0
        session = {"clean_start": not persistent, "properties": properties}
    client.connect_async(host, port, KEEPALIVE_S, **session)
    return client


def _log_callback_failure(client: Client, userdata: object, level: int, text: str) -> None:
    if text.startswith("Caught exception"):
        logging.getLogger(__name__).exception("an MQTT callback failed")


def tls_context(
    ca_file: str | None, cert_file: str | None = None, key_file: str | None = None
) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(f"{ca_file}: cannot load the CA: {error.strerror}") from None
    if cert_file:
        try:
            # With no password given, OpenSSL would wait for one at the terminal.
            context.load_cert_chain(cert_file, key_file, password="")
        except OSError as error:
            files = ", ".join(filter(None, (cert_file, key_file)))
            raise InputError(
                f"{files}: cannot load certificate and key: {error.strerror}"
            ) from None
    return context


def read_secret(path: str | None) -> str | None:
    try:
        return None if path is None else Path(path).read_text("utf-8-sig").rstrip("\n")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text") from None
