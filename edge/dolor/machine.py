"""Changing a machine's own set-up: settings that people also edit, keys, and services."""

import contextlib
import os
import pwd
import stat
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from dolor.core.errors import InputError
from dolor.files import write_atomically

SYSTEM_FOLDER = Path("/etc/dolor")
SETTINGS_MODE = 0o640  # they may come to hold a password


@contextlib.contextmanager
def refusing_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = ", so run this with sudo" if isinstance(error, PermissionError) else ""
        raise InputError(f"{error.filename}: {error.strerror}{advice}") from None


def put(path: Path, content: bytes, mode: int = 0o644, owner: str | None = None) -> None:
    """Write a file that, from its first byte, only the right people can read.

    If its group may read it, `owner` is only that group.
    """
    before = os.umask(0o022)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        os.umask(0o777 & ~mode)
        write_atomically(path, content)
    finally:
        os.umask(before)
    if owner is not None:
        try:
            user = pwd.getpwnam(owner)
        except KeyError:
            raise InputError(f"there is no user {owner}: run systemd/install.sh first") from None
        os.chown(path, -1 if mode & stat.S_IRGRP else user.pw_uid, user.pw_gid)


def edit_toml(path: Path, changes: Mapping[str, Mapping[str, Any]]) -> None:
    """Set keys by table, and keep all else, comments and owner too. None removes a key."""
    path = path.resolve()
    before = path.stat()
    try:
        document = tomlkit.parse(path.read_text("utf-8-sig"))
    except (TOMLKitError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    for name, values in changes.items():
        table = document.setdefault(name, {})
        for key, value in values.items():
            if value is None:
                table.pop(key, None)
            else:
                table[key] = value
    put(path, document.as_string().encode(), before.st_mode & 0o777)
    os.chown(path, before.st_uid, before.st_gid)


def systemctl(*words: str) -> None:
    done = subprocess.run(["systemctl", *words], capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"systemctl {' '.join(words)}: {done.stderr.strip()}")
