"""The `[mqtt]` table."""

import ipaddress
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta

from dolor.core.errors import InputError
from dolor.core.settings import FilePath, Settings

_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}


class Address(NamedTuple):
    host: str
    port: int
    tls: bool


class MqttSettings(Settings, frozen=True):
    broker: Annotated[str, Meta(description="`mqtts://HOST:PORT`")] = "mqtt://127.0.0.1:1883"
    protocol: Annotated[Literal["5", "3.1.1"], Meta(description="MQTT's version")] = "5"
    username: Annotated[str, Meta(description="For a broker that uses passwords")] | None = None
    password_file: Annotated[FilePath, Meta(description="Holds that password")] | None = None
    ca_file: (
        Annotated[FilePath, Meta(description="In place of the system's authorities")] | None
    ) = None
    cert_file: Annotated[FilePath, Meta(description="This client's certificate")] | None = None
    key_file: Annotated[FilePath, Meta(description="Its key")] | None = None
    allow_plaintext: Annotated[bool, Meta(description="Allows `mqtt://` beyond loopback")] = False
    receipts: Annotated[
        Literal["receiver", "broker"], Meta(description="Whose word ends the resending")
    ] = "receiver"
    receipt_timeout_s: Annotated[
        float, Meta(ge=0.1, le=600, description="An event is sent three times in it")
    ] = 30
    outbox_limit: Annotated[int, Meta(ge=10, le=10_000, description="Events that may wait")] = 1000
    home_assistant: Annotated[bool, Meta(description="Announce the bed to it")] = False

    def __post_init__(self) -> None:
        host, _, tls = self.address
        if not (tls or self.allow_plaintext or is_loopback(host)):
            raise ValueError(
                f"{host} is not loopback: use mqtts://, or set allow_plaintext = true in [mqtt]"
            )
        if not tls and (self.ca_file or self.cert_file):
            raise ValueError("ca_file and cert_file need an mqtts:// broker")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")

    @property
    def address(self) -> Address:
        url = urlsplit(self.broker)
        if url.username is not None:
            raise ValueError("credentials go in username and password_file, not in the address")
        extras = url.path.strip("/") or url.query or url.fragment
        if url.scheme not in _DEFAULT_PORTS or not url.hostname or url.port == 0 or extras:
            raise ValueError("a broker is mqtt://HOST:PORT or mqtts://HOST:PORT")
        return Address(url.hostname, url.port or _DEFAULT_PORTS[url.scheme], url.scheme == "mqtts")

    def with_broker(self, url: str) -> "MqttSettings":
        """Return these settings for another broker, as given on the command line."""
        try:
            return MqttSettings(**{**msgspec.structs.asdict(self), "broker": url})
        except ValueError as error:
            raise InputError(f"--broker: {error}") from None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
