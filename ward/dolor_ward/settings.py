"""The ward's own TOML file."""

import ipaddress
import socket
from pathlib import Path
from typing import Annotated

from msgspec import Meta, field

from dolor.core.errors import InputError
from dolor.core.settings import BED_ID_PATTERN, FilePath, Settings
from dolor.files import load_toml
from dolor.protocol.settings import MqttSettings
from dolor_ward.outbound.settings import FhirSettings, HeartbeatSettings, Hl7Settings, Tiers
from dolor_ward.scales import SCALES, check_total

MAX_BEDS = 2000
Name = Annotated[str, Meta(min_length=1, max_length=64)]
BedId = Annotated[str, Meta(pattern=BED_ID_PATTERN)]


class WardSettings(Settings, frozen=True):
    name: Name = "Ward"
    database: FilePath = "ward.db"
    backup_folder: FilePath | None = None  # None: "backups", beside the database
    backups_kept: Annotated[int, Meta(ge=0, le=100)] = 3  # one a day
    retention_days: Annotated[int, Meta(ge=1, le=3650)] = 30
    shift_hours: Annotated[int, Meta(ge=1, le=24)] = 12
    silent_after_s: Annotated[float, Meta(ge=2, le=60)] = 10
    reassess_after_min: Annotated[float, Meta(ge=1, le=480)] = 30
    study_score_every_min: Annotated[float, Meta(ge=5, le=1440)] = 120  # in a silent study


class ServerSettings(Settings, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65535)] = 8470
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    metrics_from: tuple[str, ...] = ("127.0.0.0/8", "::1")  # addresses or networks
    public_url: Annotated[str, Meta(pattern=r"^https?://\S{1,200}\Z")] | None = None

    def __post_init__(self) -> None:
        for network in self.metrics_from:
            ipaddress.ip_network(network)
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("cert_file and key_file go together")
        if not (ipaddress.ip_address(self.host).is_loopback or self.cert_file):
            raise ValueError(
                f"{self.host} is not loopback: set cert_file and key_file, so that passwords "
                "and patients' data never cross the network in the clear"
            )

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.cert_file else 'http'}://{host}:{self.port}"

    @property
    def link(self) -> str:
        """The ward's address as a phone should ask for it."""
        if self.public_url is None and ipaddress.ip_address(self.host).is_unspecified:
            return f"https://{socket.gethostname()}:{self.port}"
        return (self.public_url or self.url).rstrip("/")


class WardConfig(Settings, frozen=True):
    ward: WardSettings = field(default_factory=WardSettings)
    server: ServerSettings = field(default_factory=ServerSettings)
    mqtt: MqttSettings = field(default_factory=MqttSettings)
    # Ids and the names to show. With none listed, the ward shows every bed that it hears.
    beds: Annotated[dict[BedId, Name], Meta(max_length=MAX_BEDS)] = field(default_factory=dict)
    triggers: dict[str, int] = field(default_factory=dict)
    notify: Tiers = ()
    heartbeat: HeartbeatSettings | None = None
    hl7: Hl7Settings | None = None
    fhir: FhirSettings | None = None

    def __post_init__(self) -> None:
        for bed in (bed for tier in self.notify for bed in tier.beds):
            if self.beds and bed not in self.beds:
                raise ValueError(f"[[notify]]: {bed} is not in [beds]")
        if len(set(self.beds.values())) < len(self.beds):
            raise ValueError("[beds]: two beds have one name, so a nurse could go to the wrong one")
        for scale, total in self.triggers.items():
            try:
                check_total(scale, total)
            except InputError as error:
                raise ValueError(f"[triggers]: {error}") from None
            if SCALES[scale].usual_trigger is None:
                raise ValueError(f"[triggers]: {scale} does not measure pain, so has no trigger")

    def trigger(self, scale: str) -> int | None:
        return self.triggers.get(scale, SCALES[scale].usual_trigger)


def load_ward_config(path: Path) -> WardConfig:
    return load_toml(path, WardConfig)
