"""Daily copies of the database, each a whole SQLite file."""

import logging
import os
import shutil
import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from dolor.core.errors import InputError
from dolor.files import put_in_place
from dolor_ward.database import Database
from dolor_ward.settings import WardSettings

log = logging.getLogger(__name__)

EVERY_S = 86400
FIRST_CHECK_S = 60  # once the beds have reconnected
CHECK_EVERY_S = 3600


def backup_folder(database: Path, settings: WardSettings) -> Path:
    return Path(settings.backup_folder or database.with_name("backups"))


def list_backups(database: Path, settings: WardSettings) -> list[Path]:
    """Newest first. They are numbered, so that a wrong clock cannot reorder or expire them."""
    pattern = f"{database.stem}-{'[0-9]' * 6}-*.db"
    return sorted(backup_folder(database, settings).glob(pattern), reverse=True)


def hand_over(made: Path, database: Path) -> None:
    """What is made with sudo must belong to the service, which owns the database's folder."""
    if os.geteuid() == 0:
        owner = database.parent.stat()
        os.chown(made, owner.st_uid, owner.st_gid)


class Backups:
    """As a context manager, it makes one whenever the newest is a day old."""

    def __init__(self, database: Database, settings: WardSettings) -> None:
        self.failure: str | None = None
        self._database = database
        self._settings = settings
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_backing_up, daemon=True)

    def __enter__(self) -> "Backups":
        if self._settings.backups_kept:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()

    def newest_time(self) -> float | None:
        with suppress(IndexError, OSError):
            return list_backups(self._database.path, self._settings)[0].stat().st_mtime
        return None

    def make(self) -> Path:
        """Copy the database as it stands, while it is in use. Only then drop the oldest copies."""
        source = self._database.path
        folder = backup_folder(source, self._settings)
        earlier = list_backups(source, self._settings)
        number = int(earlier[0].stem.split("-")[-2]) + 1 if earlier else 1
        path = folder / f"{source.stem}-{number:06}-{time.strftime('%Y%m%dT%H%M')}.db"
        partial = folder / f".{source.name}.partial"
        try:
            if not folder.is_dir():
                folder.mkdir(0o700, parents=True)
                hand_over(folder, source)
            self._copy_to(partial)
            hand_over(partial, source)
            put_in_place(partial, path)
            for old in earlier[max(self._settings.backups_kept - 1, 0) :]:
                old.unlink()
        except (OSError, sqlite3.Error) as error:
            with suppress(OSError):
                partial.unlink()
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"{folder}: no backup was made: {cause}") from None
        return path

    def _copy_to(self, partial: Path) -> None:
        source = self._database.path
        partial.unlink(missing_ok=True)
        if shutil.disk_usage(partial.parent).free < 2 * source.stat().st_size:
            raise OSError("it would leave too little of the disk for history")
        partial.touch(0o600)
        # VACUUM reads every row, so a damaged file fails here and pushes out no good copy.
        with self._database.noting_damage(), closing(sqlite3.connect(source)) as connection:
            connection.set_progress_handler(self._closing.is_set, 100_000)
            connection.execute("VACUUM INTO ?", (str(partial),))

    def make_if_due(self) -> None:
        if abs(time.time() - (self.newest_time() or 0)) < EVERY_S:
            self.failure = None
            return
        try:
            log.info("backed up to %s", self.make())
            self.failure = None
        except InputError as error:
            if not self._closing.is_set():
                log.error("%s", error)
                self.failure = str(error)

    def _keep_backing_up(self) -> None:
        wait_s = FIRST_CHECK_S
        while not self._closing.wait(wait_s):
            self.make_if_due()
            wait_s = CHECK_EVERY_S
