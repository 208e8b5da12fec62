"""The one file that a ward gives a bed or an integration: a zip of its settings and credentials."""

import io
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from dolor.core.errors import InputError
from dolor.core.settings import BED_ID_PATTERN

SUFFIX = ".enrol.zip"
SETTINGS = "dolor.toml"
AUTHORITY = "ca.crt"
MAX_MEMBER_BYTES = 1 << 16
_STAMP = b"dolor enrolment 1"


@dataclass(frozen=True, slots=True)
class Enrolment:
    name: str
    settings: bytes  # TOML, which names the files below
    authority: bytes
    certificate: bytes
    key: bytes

    def credentials(self) -> dict[str, bytes]:
        name = self.name
        return {AUTHORITY: self.authority, f"{name}.crt": self.certificate, f"{name}.key": self.key}

    def pack(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.comment = _STAMP + b" " + self.name.encode()
            for name, content in {SETTINGS: self.settings, **self.credentials()}.items():
                archive.writestr(name, content)
        return buffer.getvalue()


def read_enrolment(path: Path) -> Enrolment:
    try:
        with zipfile.ZipFile(path) as archive:
            stamp, _, last_word = archive.comment.rpartition(b" ")
            name = last_word.decode("latin-1")
            if stamp != _STAMP or not re.match(BED_ID_PATTERN, name):
                raise InputError(f"{path}: not made by `dolor ward enrol`, or made by a newer one")
            members = (SETTINGS, AUTHORITY, f"{name}.crt", f"{name}.key")
            return Enrolment(name, *(archive.open(m).read(MAX_MEMBER_BYTES) for m in members))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError):
        raise InputError(f"{path}: not a whole enrolment file; copy it again") from None
