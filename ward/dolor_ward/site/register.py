"""What a ward's authority has issued. It holds no secret, so the page can read it too."""

from pathlib import Path
from typing import Literal, get_args

import msgspec

from dolor.core.errors import InputError

FILE_NAME = "issued.json"
FORMAT_VERSION = 1
# Each but `bed` has the rights of the user of that name in the broker's rules.
ClientRole = Literal["bed", "reader", "ward", "deploy", "homeassistant", "bridge"]
CLIENT_ROLES: tuple[ClientRole, ...] = get_args(ClientRole)


class Issued(msgspec.Struct, omit_defaults=True):
    name: str
    role: ClientRole | Literal["server", "adopted"]  # adopted: its rights are the site's own affair
    serial: str  # hexadecimal
    expires: float
    revoked: bool = False
    # A bed's first settings.
    camera: str = "picamera2"
    profile: str = "adult"


class Register(msgspec.Struct):
    version: int = FORMAT_VERSION
    hosts: list[str] = []  # the server's names; beds are given the first
    broker_port: int = 8883
    adopted: bool = False  # the site was first set up by hand
    certificates: list[Issued] = []

    def current(self) -> dict[str, Issued]:
        """Return each name's last certificate that is not revoked."""
        return {issued.name: issued for issued in self.certificates if not issued.revoked}


def read_register(path: Path) -> Register:
    try:
        register = msgspec.json.decode(path.read_bytes(), type=Register)
    except FileNotFoundError:
        return Register()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    if register.version > FORMAT_VERSION:
        raise InputError(f"{path}: format {register.version} needs a newer dolor")
    return register
