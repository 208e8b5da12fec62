"""Taking the file that a ward made for this bed."""

import os
import tempfile
from pathlib import Path

import msgspec

from dolor.config import Config, load_config
from dolor.core.errors import InputError
from dolor.device.mqtt.outbox import outbox_path
from dolor.machine import SETTINGS_MODE, edit_toml, put
from dolor.protocol.enrolment import read_enrolment
from dolor.protocol.expiry import expiry_of


def take_enrolment(
    path: Path, config_path: Path, owner: str | None, wipe: bool, replace: bool
) -> Config:
    """Store the credentials, and point the settings at them. With no settings yet, use its own."""
    enrolment = read_enrolment(path)
    try:
        given = msgspec.toml.decode(enrolment.settings, type=Config)
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    if given.camera is None:
        raise InputError(f"{path}: {enrolment.name} is an integration, not a bed; unzip the file")
    before = load_config(config_path) if config_path.exists() else None
    if before is not None and (expires := expiry_of(before.mqtt.cert_file)):
        was, would_be = (f"{each.bed.id} of {each.mqtt.broker}" for each in (before, given))
        if was != would_be and not replace:
            raise InputError(
                f"{path}: this device is {was}. `dolor enrol --replace` makes it {would_be}, "
                "and drops its patient and any alert not yet delivered"
            )
        if was == would_be and _expiry(enrolment.certificate) < expires:
            raise InputError(f"{path}: older than the certificate in use, and perhaps revoked")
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


def _expiry(certificate: bytes) -> float:
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(certificate)
        return expiry_of(file.name) or 0


def _forget(before: Config, config_path: Path) -> None:
    """A cloned card, or a device from another bed, must keep neither its key nor its patient."""
    bed = before.bed.id
    credentials = [config_path.with_name(f"{bed}.{suffix}") for suffix in ("crt", "key")]
    outbox = outbox_path(before.device.state_path, bed)
    for path in (*credentials, *outbox.parent.glob(f"{outbox.name}*")):
        path.unlink(missing_ok=True)
