"""Reading a settings file, and writing any file safely."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from dolor.choices import with_choices
from dolor.core.errors import InputError
from dolor.core.settings import Settings

MAX_CONFIG_BYTES = 1 << 20
SettingsT = TypeVar("SettingsT", bound=Settings)


def load_toml(path: Path, kind: type[SettingsT]) -> SettingsT:
    """Read settings strictly. Each `FilePath` in them starts from this file's folder."""
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise InputError(f"{path}: larger than 1 MiB, so not a configuration file")
        settings = msgspec.toml.decode(path.read_text("utf-8-sig"), type=kind)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {with_choices(str(error), inspect.type_info(kind))}") from None
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    return _resolved(settings, inspect.type_info(kind), path.absolute().parent)


def _resolved(value: Any, kind: inspect.Type, folder: Path) -> Any:
    match kind, value:
        case inspect.Metadata(extra={"path": True}), str():
            return str(folder / Path(value).expanduser())
        case inspect.Metadata(), _:
            return _resolved(value, kind.type, folder)
        case inspect.UnionType(), _:
            for option in kind.types:
                value = _resolved(value, option, folder)
        case inspect.VarTupleType(), tuple():
            return tuple(_resolved(item, kind.item_type, folder) for item in value)
        case inspect.StructType(), Settings():
            fields = {
                f.name: _resolved(getattr(value, f.name), f.type, folder) for f in kind.fields
            }
            return msgspec.structs.replace(value, **fields)
    return value


def write_atomically(path: Path, content: bytes) -> None:
    """Write so that a power cut leaves the old content or the new, never part of either."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    put_in_place(partial, path)


def put_in_place(partial: Path, path: Path) -> None:
    """Rename a finished file, with its content on disk before and its new name after."""
    sync(partial)
    partial.replace(path)
    sync(path.parent)


def sync(path: Path) -> None:
    with _descriptor(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Take turns with every other process that locks this folder."""
    import fcntl  # not on Windows, where settings must still load

    with _descriptor(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _descriptor(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
