"""The `[[notify]]`, `[heartbeat]`, `[hl7]` and `[fhir]` tables. No error here quotes an address."""

import logging
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from dolor.core.records import AlertKind
from dolor.core.settings import BED_ID_PATTERN, FilePath, Settings
from dolor.protocol.settings import is_loopback

# Apprise's warnings quote addresses and replies, and httpx's notes quote addresses.
logging.getLogger("apprise").disabled = True
logging.getLogger("httpx").setLevel(logging.WARNING)

Label = Annotated[str, Meta(pattern=r"^[^\x00-\x1f]*\Z", max_length=64)]
Url = Annotated[str, Meta(min_length=1, max_length=2048)]


class Tier(Settings, frozen=True):
    url: Url
    after_s: Annotated[float, Meta(ge=0, le=86400)] = 0
    name: Label = ""  # for the page, which never shows the address
    kinds: Annotated[tuple[AlertKind, ...], Meta(min_length=1)] = ("pain", "technical")
    beds: tuple[Annotated[str, Meta(pattern=BED_ID_PATTERN)], ...] = ()  # none: every bed
    nurse: Label = ""  # a user's name: only the beds that they have taken

    def __post_init__(self) -> None:
        from apprise import Apprise  # slow to load, and only a ward with tiers needs it

        if Apprise.instantiate(self.url) is None:
            raise ValueError("url is not an address that Apprise knows, or lacks a part")


Tiers = Annotated[tuple[Tier, ...], Meta(max_length=500)]


class HeartbeatSettings(Settings, frozen=True):
    url: Url
    every_s: Annotated[float, Meta(ge=1, le=3600)] = 60

    def __post_init__(self) -> None:
        _web_host(self.url)


class Hl7Settings(Settings, frozen=True):
    host: Annotated[str, Meta(pattern=r"^[\w.:-]{1,253}\Z")]
    port: Annotated[int, Meta(ge=1, le=65535)] = 2575
    tls: bool = False
    ca_file: FilePath | None = None  # None: the system's authorities
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    facility: Label = ""  # ours, and the authority behind hospital numbers
    receiving_application: Label = ""
    receiving_facility: Label = ""

    def __post_init__(self) -> None:
        if not self.tls and (self.ca_file or self.cert_file):
            raise ValueError("ca_file and cert_file need tls = true")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")


class FhirSettings(Settings, frozen=True):
    url: Url
    token_file: FilePath | None = None
    ca_file: FilePath | None = None
    allow_plaintext: bool = False
    patient_system: Annotated[str, Meta(pattern=r"^\w+:\S{1,200}\Z")] | None = None

    def __post_init__(self) -> None:
        host = _web_host(self.url)
        if not (urlsplit(self.url).scheme == "https" or self.allow_plaintext or is_loopback(host)):
            raise ValueError(f"{host} is not loopback: use https://, or set allow_plaintext = true")


def _web_host(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError:
        pass
    raise ValueError("url is http://HOST/... or https://HOST/...")
