"""A ward's files, all found from its settings file, and each change that can be made to them."""

import ipaddress
import os
import pwd
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from cryptography import x509

from dolor.core.errors import InputError
from dolor.core.settings import BED_ID_PATTERN
from dolor.files import locked
from dolor.machine import SETTINGS_MODE, SYSTEM_FOLDER, edit_toml, put, refusing_os_errors
from dolor.protocol.enrolment import AUTHORITY, Enrolment
from dolor_ward.settings import WardConfig, load_ward_config
from dolor_ward.site import register
from dolor_ward.site.authority import Authority, hosts_in, name_in
from dolor_ward.site.broker import broker_rules, broker_settings, port_in
from dolor_ward.site.register import CLIENT_ROLES, ClientRole, Issued

WARD_USER = "dolor-ward"
LOOPBACK = "127.0.0.1"
_RESERVED = {"ca", "broker", "page", *CLIENT_ROLES} - {"bed"}
_HOST_NAME = re.compile(r"(?!-)[A-Za-z0-9-]{1,63}(\.(?!-)[A-Za-z0-9-]{1,63})*")


class Site:
    """Under /etc/dolor it is the installed ward. Anywhere else it keeps to its own folder."""

    authority: Authority

    def __init__(self, config_path: Path) -> None:
        self.config_path = config_path.absolute()
        self.folder = self.config_path.parent
        self.installed = self.folder == SYSTEM_FOLDER
        self.broker_folder = (self.folder.parent if self.installed else self.folder) / "mosquitto"
        self.broker_config = self.broker_folder / "conf.d" / "dolor.conf"
        self.authority_path = self.folder / "certs" / AUTHORITY
        self._key_path = self.folder / "authority" / "ca.key"
        self._register_path = self.authority_path.with_name(register.FILE_NAME)
        self.register = register.read_register(self._register_path)

    @property
    def exists(self) -> bool:
        return bool(self.register.hosts)

    @property
    def has_page(self) -> bool:
        """An adopted site may serve it elsewhere, and a second one would evict that."""
        return self.config_path.exists() or not self.register.adopted

    @property
    def own_names(self) -> tuple[str, ...]:
        """The certificates that stay on this machine."""
        return ("broker", "page", "ward") if self.has_page else ("broker",)

    @property
    def units(self) -> tuple[str, ...]:
        return ("mosquitto", "dolor-ward") if self.has_page else ("mosquitto",)

    @property
    def host(self) -> str:
        """The server's name, as a URL spells it."""
        host = self.register.hosts[0]
        return f"[{host}]" if ":" in host else host

    def config(self) -> WardConfig:
        return load_ward_config(self.config_path) if self.config_path.exists() else WardConfig()

    @contextmanager
    def changing(self, may_be_new: bool = False) -> Iterator[None]:
        """Hold the site for one command. If that ends well, store it and the broker's files."""
        if not (self.exists or may_be_new):
            raise InputError(f"{self.folder}: no ward here yet; `dolor ward init` makes one")
        with refusing_os_errors():
            self.folder.mkdir(0o755, parents=True, exist_ok=True)
            with locked(self.folder):
                self.register = register.read_register(self._register_path)
                if self.exists or self._key_path.exists():
                    self.authority = _load_authority(self.authority_path, self._key_path)
                yield
                put(self._register_path, msgspec.json.format(msgspec.json.encode(self.register)))
                self._write_broker_files()

    @contextmanager
    def as_the_service(self) -> Iterator[None]:
        """Have the service's user own the files made in this block."""
        user = os.geteuid()
        os.seteuid(pwd.getpwnam(WARD_USER).pw_uid if self.installed else user)
        try:
            yield
        finally:
            os.seteuid(user)

    def set_authority(self, hosts: Sequence[str], adopt: Path | None) -> None:
        """Make the authority, take over an older one, or keep the one that is here."""
        for host in hosts:
            _check_host(host)
        if adopt is not None:
            self._adopt(adopt)
        elif not self._key_path.exists():
            for path in (self.broker_folder / "certs" / AUTHORITY, self.authority_path):
                if path.exists():
                    raise InputError(
                        f"{path}: this ward has an authority, and a new one would lock its beds "
                        "out; give --adopt the folder that holds ca.key"
                    )
            self.authority = Authority.create(f"dolor ward {secrets.token_hex(4)}")
        # A name that beds were once given stays valid.
        self.register.hosts = list(dict.fromkeys([*hosts, *self.register.hosts]))
        if not self.register.hosts:
            raise InputError("give --host, the name or address at which beds and nurses reach this")

    def renew_own(self) -> None:
        """Issue the authority's, the broker's, the page's and the ward's certificates anew."""
        self.authority = self.authority.reissued()
        self._key_path.parent.mkdir(0o700, exist_ok=True)
        put(self._key_path, self.authority.own.key_pem, 0o600)
        put(self.authority_path, self.authority.own.certificate_pem)
        hosts = list(dict.fromkeys([*self.register.hosts, LOOPBACK]))
        for name in self.own_names:
            folder, user = self.authority_path.parent, WARD_USER
            if name == "broker":
                folder, user = self.broker_folder / "certs", "mosquitto"
            pair = self.authority.issue(name, [] if name == "ward" else hosts, name != "page")
            self._note(pair.certificate, "server")
            put(folder / f"{name}.key", pair.key_pem, 0o600, user if self.installed else None)
            put(folder / f"{name}.crt", pair.certificate_pem)

    def write_settings(self, name: str | None, page_port: int | None) -> None:
        """Point the ward's settings at its certificates, and keep what else they say."""
        config, is_new = self.config(), not self.config_path.exists()
        changes: dict[str, dict[str, Any]] = {"ward": {}, "server": {}}
        if name is not None:
            changes["ward"]["name"] = name
        if is_new and self.installed:
            changes["ward"]["database"] = f"/var/lib/{WARD_USER}/ward.db"
        if config.server.cert_file is None:
            changes["server"] = {"host": self._listen_on or "0.0.0.0", **_files("certs/page")}
        if page_port is not None:
            changes["server"]["port"] = page_port
        if config.server.cert_file in (None, str(self.folder / "certs" / "page.crt")):
            changes["server"]["public_url"] = (
                f"https://{self.host}:{page_port or config.server.port}"
            )
        changes["mqtt"] = {
            "broker": f"mqtts://{LOOPBACK}:{self.register.broker_port}",
            "ca_file": f"certs/{AUTHORITY}",
            **_files("certs/ward"),
        }
        if is_new:
            put(self.config_path, b"", SETTINGS_MODE, WARD_USER if self.installed else None)
        edit_toml(self.config_path, changes)

    def enrol(self, name: str, role: ClientRole | None, camera: str, profile: str) -> Enrolment:
        if not re.match(BED_ID_PATTERN, name):
            raise InputError(f"{name!r}: a name is up to 64 letters, digits, _ and -")
        role = role or next((each for each in CLIENT_ROLES if each == name), "bed")
        if name.lower() in _RESERVED and (name != role or name in self.own_names):
            raise InputError(f"{name}: the ward has its own use for that name")
        if name.lower() in map(str.lower, self.register.current()):
            raise InputError(
                f"{name} is enrolled already, and two devices cannot share a name: "
                "`renew` gives the same one a new file, and `revoke` frees the name"
            )
        return self._enrolment(name, role, camera, profile)

    def renew(self, name: str) -> Enrolment:
        """Return a client's new file. Its old certificate holds, so it is never cut off."""
        issued = self._client(name)
        return self._enrolment(name, issued.role, issued.camera, issued.profile)

    def revoke(self, name: str) -> None:
        self._client(name)
        for issued in self.register.certificates:
            issued.revoked |= issued.name == name

    def list_beds(self, names: Sequence[str]) -> None:
        """Put beds on the page, so that one which never starts is missed."""
        listed = self.config().beds
        # An adopted ward with no list shows every bed, and a short list would hide some.
        if listed or not self.register.adopted:
            new = [name for name in names if name not in listed]
            shown = {name: f"{name} (new)" if name in listed.values() else name for name in new}
            edit_toml(self.config_path, {"beds": shown})

    @property
    def _listen_on(self) -> str | None:
        """Return the one address to listen on, if this ward is for this machine alone."""
        return LOOPBACK if set(self.register.hosts) <= {LOOPBACK, "localhost"} else None

    def _client(self, name: str) -> Issued:
        issued = self.register.current().get(name)
        if name in self.own_names:
            raise InputError(
                f"{name} is the server's own: `dolor ward renew`, with no name, does it"
            )
        if issued is None:
            raise InputError(f"{name} is not enrolled here; `dolor ward certificates` lists all")
        return issued

    def _enrolment(self, name: str, role: Any, camera: str, profile: str) -> Enrolment:
        pair = self.authority.issue(name)
        self._note(pair.certificate, role, camera=camera, profile=profile)
        settings: dict[str, Any] = {}
        if role in ("bed", "adopted"):
            settings["bed"] = {"id": name, "profile": profile}
            settings["camera"] = {"kind": camera}
            settings["models"] = {"trusted_keys": ["keys"]}
        broker = f"mqtts://{self.host}:{self.register.broker_port}"
        settings["mqtt"] = {"broker": broker, "ca_file": AUTHORITY, **_files(name)}
        authority, text = self.authority.own.certificate_pem, tomlkit.dumps(settings).encode()
        return Enrolment(name, text, authority, pair.certificate_pem, pair.key_pem)

    def _note(self, certificate: x509.Certificate, role: Any, **more: Any) -> None:
        serial, expires = f"{certificate.serial_number:x}", certificate.not_valid_after_utc
        if all(issued.serial != serial for issued in self.register.certificates):
            issued = Issued(name_in(certificate), role, serial, expires.timestamp(), **more)
            self.register.certificates.append(issued)

    def _adopt(self, folder: Path) -> None:
        older = _load_authority(folder / AUTHORITY, folder / "ca.key")
        if self.exists and older.own.key_pem != self.authority.own.key_pem:
            raise InputError(f"{folder}: this ward already has another authority")
        self.authority, self.register.adopted = older, True
        if self.broker_config.exists() and (port := port_in(self.broker_config.read_text())):
            self.register.broker_port = port
        for path in sorted({*folder.glob("*.crt"), *self.broker_folder.glob("certs/broker.crt")}):
            try:
                certificate = x509.load_pem_x509_certificate(path.read_bytes())
            except ValueError:
                raise InputError(f"{path}: not a certificate") from None
            name = name_in(certificate)
            if certificate.subject != certificate.issuer and older.has_signed(certificate):
                role = name if name in CLIENT_ROLES else "adopted"
                self._note(certificate, "server" if name in self.own_names else role)
                self.register.hosts += hosts_in(certificate) if name == "broker" else []

    def _write_broker_files(self) -> None:
        def existing(path: Path) -> str | None:
            return path.read_text() if path.exists() else None

        folder, rules = self.broker_folder, self.broker_folder / "dolor.acl"
        serials = [int(each.serial, 16) for each in self.register.certificates if each.revoked]
        put(folder / "certs" / AUTHORITY, self.authority.own.certificate_pem)
        put(folder / "certs" / "revoked.crl", self.authority.revocation_list(serials))
        roles = {name: issued.role for name, issued in self.register.current().items()}
        put(rules, broker_rules(roles, existing(rules)).encode())
        listener = f"{self.register.broker_port} {self._listen_on or ''}".strip()
        settings = broker_settings(folder, listener, existing(self.broker_config))
        put(self.broker_config, settings.encode())


def _files(stem: str) -> dict[str, str]:
    return {"cert_file": f"{stem}.crt", "key_file": f"{stem}.key"}


def _check_host(host: str) -> None:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        if not _HOST_NAME.fullmatch(host):
            raise InputError(f"--host {host!r}: give a name or an address, with no port") from None


def _load_authority(certificate: Path, key: Path) -> Authority:
    try:
        return Authority.load(certificate.read_bytes(), key.read_bytes())
    except ValueError as error:
        raise InputError(f"{certificate}, {key}: {str(error).partition('.')[0]}") from None
