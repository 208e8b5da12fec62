"""The line that ends a signed bundle. It is found by position, so nothing is parsed to check it."""

import re
from typing import NamedTuple

_MARK = b"\ndolor-signature-1 "
# Lower case only: each signature has one spelling, so no byte can change unnoticed.
_LINE = re.compile(re.escape(_MARK) + rb"([0-9a-f]{64}) ([0-9a-f]{128})")
_SIGNATURE_CHARS = 128
TRAILER_BYTES = len(_MARK) + 64 + 1 + _SIGNATURE_CHARS


class Trailer(NamedTuple):
    public_key: bytes
    signature: bytes


def read_trailer(content: bytes) -> Trailer | None:
    line = _LINE.fullmatch(content[-TRAILER_BYTES:])
    return Trailer(*(bytes.fromhex(part.decode()) for part in line.groups())) if line else None


def body_length(content: bytes) -> int:
    return len(content) - (TRAILER_BYTES if read_trailer(content) else 0)


def body_of(content: bytes) -> bytes:
    """Return the archive without its signature, if it has one."""
    return content[: body_length(content)]


def line_start(public_key: bytes) -> bytes:
    """Return the part of the line that comes before the signature itself."""
    return b"%s%s " % (_MARK, public_key.hex().encode())
