"""A ward's history and its beds' recordings, written directly. All of it is simulated."""

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from dolor.core.bundle.codec import encode_bundle
from dolor.core.records import Window
from dolor.device.recording import RecordingWriter
from dolor.replay.readers.stored import Description
from dolor_ward.database import Database
from dolor_ward.rows import ClockRow, DeviceStay, Entry, Stay, StoredRow
from tests.support.beds import READINGS, stump_bundle
from tests.support.training_data import tools_json


class RecordedWard:
    """Times are seconds since each bed's run began, two days ago. The beds think it was 1970."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.out, self.kept = folder, folder / "patients", folder / "kept"
        self.config, self.bundle = folder / "ward.toml", folder / "stump.dolor"
        self.config.write_text("")
        self.bundle.write_bytes(encode_bundle(stump_bundle()))
        self.zero = time.time() - 2 * 86400

    def save(self, *rows: StoredRow) -> None:
        with closing(Database(self.folder / "ward.db")) as database, database.writing() as writer:
            for row in rows:
                writer.execute(*row.saved())

    def admit(self, bed: str, **stay) -> None:
        clock = ClockRow(bed, "power-up", 500.0, self.zero, 0.0)
        self.save(Stay(bed, "stay", self.zero, **stay), DeviceStay(bed, "own", "stay"), clock)

    def record(self, bed: str, faces: Sequence[str], from_s: int = 0, **about) -> Path:
        usual = {"uptime_id": "power-up", "stay": "own", "model": "stump-1", "silent": True}
        description = Description(bed=bed, started_at=0.0, uptime_s=500.0, **usual | about)
        writer = RecordingWriter(self.kept / bed / str(from_s), False, description)
        for second, face in enumerate(faces, from_s + 1):
            writer.add_window(Window(second, {"face": READINGS[face]}))
        writer.close()
        return writer.folder

    def score(self, bed: str, totals: dict[int, int], **entry) -> None:
        usual = {"stay": "stay", "kind": "score", "by": "nurse", "scale": "CPOT", "trigger": 3}
        for at_s, total in totals.items():
            self.save(Entry(bed, str(at_s), self.zero + at_s, total=total, **usual, **entry))

    @property
    def gathering(self) -> tuple:
        return "gather", self.kept, "--config", self.config, "--out", self.out

    def gather(self) -> dict:
        return tools_json(*self.gathering)
