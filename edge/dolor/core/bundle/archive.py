"""Named members to the bytes of a zip and back, within limits. Nothing is unpacked to disk."""

import io
import math
import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dolor.core.errors import InputError

MAX_FILE_BYTES = 32 << 20
MAX_UNPACKED_BYTES = 64 << 20
MAX_MEMBERS = 512

_PLAIN_NAME = re.compile(r"[\w+-][\w.+-]{0,79}(/[\w+-][\w.+-]{0,79}){0,2}", re.ASCII)
_DIRECTORY_ENTRY = b"PK\x01\x02"
_UNIX = 3


def read_file(path: Path) -> bytes:
    """Return a bundle file's bytes, unless it is too large to be one."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError(f"{path}: not a file")
        if size > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than a bundle's limit of {MAX_FILE_BYTES >> 20} MiB")
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def pack(members: Mapping[str, bytes]) -> bytes:
    """Return a zip that depends on nothing but the members: no dates, owners or order."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(members):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = _UNIX, 0o644 << 16
            # Network weights hardly shrink, and every start would pay to inflate them.
            method = zipfile.ZIP_STORED if name.startswith("face/") else zipfile.ZIP_DEFLATED
            archive.writestr(entry, members[name], method)
    return buffer.getvalue()


def unpack(content: bytes, max_bytes: int = MAX_UNPACKED_BYTES, only: str = "") -> dict[str, bytes]:
    """Return the members whose names start with `only`, or raise ValueError with the cause."""
    # Counted in the raw bytes, because zipfile would take seconds to list a million entries.
    if content.count(_DIRECTORY_ENTRY) > MAX_MEMBERS:
        raise ValueError(f"the archive has more than {MAX_MEMBERS} members")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_entries(archive.infolist(), max_bytes)
            wanted = [entry for entry in archive.infolist() if entry.filename.startswith(only)]
            return {entry.filename: _inflate(archive, entry) for entry in wanted}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OverflowError) as error:
        raise ValueError(f"not a bundle, or damaged or truncated ({error})") from None


def _check_entries(entries: list[zipfile.ZipInfo], max_bytes: int) -> None:
    for entry in entries:
        name = entry.orig_filename
        if not _PLAIN_NAME.fullmatch(name):
            raise ValueError(f"the member {name[:80]!r} lies outside the bundle's folders")
        # The other methods inflate without a bound.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is compressed by a method other than deflate")
    if len({entry.filename for entry in entries}) < len(entries):
        raise ValueError("two members have the same name")
    size = sum(entry.file_size for entry in entries)
    if size > max_bytes:
        raise ValueError(f"unpacks to {size >> 20} MiB, over the limit of {max_bytes >> 20} MiB")


def _inflate(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with archive.open(entry) as member:
        # Without a size, read() would inflate all of a member that understates its own.
        return member.read(entry.file_size)


def encode_array(array: NDArray) -> bytes:
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, np.array(array, order="C"), (1, 0), allow_pickle=False)
    return buffer.getvalue()


def decode_array(name: str, content: bytes) -> NDArray:
    """Return a read-only view of a `.npy` of numbers. Its header allocates nothing."""
    stream = io.BytesIO(content)
    try:
        np.lib.format.read_magic(stream)
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    except Exception:  # the header is Python source, so any error of its parser can come out
        raise ValueError(f"{name} is not a NumPy array") from None
    if dtype.kind not in "biuf":
        raise ValueError(f"{name} holds something other than numbers")
    size = math.prod(shape) * dtype.itemsize
    if size != len(content) - stream.tell() or not all(0 <= n < 2**31 for n in shape):
        raise ValueError(f"{name} is not the size that its header gives")
    values = np.frombuffer(content, dtype, offset=stream.tell())
    return values.reshape(shape, order="F" if by_column else "C")
