"""Taking the file that a ward made for this bed."""

import os
from pathlib import Path

import msgspec

from dolor.config import Config, load_config
from dolor.core.errors import InputError
from dolor.machine import SETTINGS_MODE, edit_toml, put
from dolor.protocol.enrolment import read_enrolment


def take_enrolment(path: Path, config_path: Path, owner: str | None, wipe: bool) -> Config:
    """Store the credentials, and point the settings at them. With no settings yet, use its own."""
    enrolment = read_enrolment(path)
    try:
        given = msgspec.toml.decode(enrolment.settings, type=Config)
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    if given.camera is None:
        raise InputError(f"{path}: {enrolment.name} is an integration, not a bed; unzip the file")
    before = load_config(config_path) if config_path.exists() else None
    for name, content in enrolment.credentials().items():
        put(config_path.with_name(name), content, 0o600, owner)
    config_path.with_name("keys").mkdir(0o755, exist_ok=True)
    if before is None:
        put(config_path, enrolment.settings, SETTINGS_MODE, owner)
    else:
        keys = ("broker", "ca_file", "cert_file", "key_file", "username", "password_file")
        mqtt = {key: getattr(given.mqtt, key) for key in keys}
        edit_toml(config_path, {"bed": {"id": enrolment.name}, "mqtt": mqtt})
        if before.bed.id != enrolment.name:
            _forget(before, config_path)
    if wipe:  # a deleted file can be read back from a card's boot partition
        with path.open("r+b") as file:
            file.write(bytes(path.stat().st_size))
            file.flush()
            os.fsync(file.fileno())
        path.unlink()
    return load_config(config_path)


def _forget(before: Config, config_path: Path) -> None:
    """A cloned card, or a device from another bed, must keep neither its key nor its patient."""
    bed = before.bed.id
    credentials = [config_path.with_name(f"{bed}.{suffix}") for suffix in ("crt", "key")]
    for path in (*credentials, *before.device.state_path.glob(f"outbox-{bed}.sqlite*")):
        path.unlink(missing_ok=True)
