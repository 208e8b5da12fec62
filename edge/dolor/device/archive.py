"""Keeping features while the bed is monitored: by stay, with consent, and within a size."""

import copy
import logging
import queue
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from dolor.config import Config, RecordSettings
from dolor.core import commands
from dolor.core.errors import InputError
from dolor.core.monitor import Monitor, Output
from dolor.core.records import Assessment, Window
from dolor.device.recording import RecordingWriter, describe_run, stamp
from dolor.replay.readers import stored

PART_S, LONGEST_PART_S = 3600, 4 * 3600
MIN_PARTS = 8  # in the allowed size, so that dropping the oldest frees a little at a time
MAX_WAITING = 600  # ten minutes of a stalled disk
MIN_FREE_BYTES = 200 << 20  # the outbox shares the card, and comes first
RETRY_S = 60
_REPLAYED = (
    *(commands.Pause, commands.Resume, commands.Care, commands.EndCare, commands.ChooseFace),
    *(commands.ConfirmBaseline, commands.ResetBaseline, commands.SetBedRegion),
)

log = logging.getLogger(__name__)


class Archive:
    """Each part is a folder that `replay --recording` takes.

    The bed's thread only queues. Another writes, so that a slow card never delays an alarm.
    """

    def __init__(self, config: Config, monitor: Monitor, simulated: bool) -> None:
        assert config.record is not None
        self._config, self._monitor, self._simulated = config, monitor, simulated
        self.settings: RecordSettings = config.record
        self._folder, self._max_bytes = Path(self.settings.folder), self.settings.max_mib << 20
        self.fault: str | None = None
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._writer: RecordingWriter | None = None
        self._part: tuple | None = None  # the stay and the model of the open part
        self._began_at_s = self._signs_at_s = 0.0
        self._is_full = False
        self._thread = threading.Thread(target=self._work, name="archive", daemon=True)
        self._thread.start()

    def prepare(self, consent: bool) -> None:
        """Call before each push: a part starts from the state that its first window meets."""
        monitor, latest = self._monitor, self._monitor.latest
        now_s = latest.time_s if latest else 0.0
        part = (monitor.stay, monitor.bundle.label) if consent else None
        if part == self._part and (part is None or not self._is_due(now_s)):
            return
        self._part, self._began_at_s, self._is_full = part, now_s, False
        self._jobs.put(self._close_part)
        if part is not None:
            description = describe_run(monitor, self._config, self._simulated)
            description.silent = self._config.study.silent
            stamp(description, now_s)
            start = _impersonal_state(monitor)
            self._jobs.put(lambda: self._open_part(description, start))

    def add(self, outputs: Sequence[Output]) -> None:
        for output in outputs:
            if isinstance(output, Assessment) and output.window is not None:
                if output.state == "pain_signs":
                    self._signs_at_s = output.time_s
                self._write(output.window)

    def note(self, command: commands.NurseCommand) -> None:
        if isinstance(command, _REPLAYED):
            self._write(msgspec.structs.replace(command, by="nurse", request_id=None, stay=None))
        elif isinstance(command, commands.Admit):
            self._part = ()  # the baselines start again, even within a stay

    def delete_stays(self, stays: Sequence[str]) -> None:
        marks = tuple(map(_mark, stays))
        self._part = None  # the open part may be theirs, even just after a discharge
        self._jobs.put(self._close_part)
        self._jobs.put(lambda: self._delete(marks))

    def close(self) -> None:
        self._jobs.put(self._close_part)
        self._jobs.put(None)
        self._thread.join(10)

    def _is_due(self, now_s: float) -> bool:
        """A new part starts in a quiet moment, so that no alarm's grounds lie in two."""
        state, age_s = self._monitor.alarm_state, now_s - self._began_at_s
        busy = self._monitor.in_episode or state.pause_left_s or state.care_left_s
        quiet = not busy and now_s - self._signs_at_s > self._config.alarms.bouts_window_s
        if self.fault:
            return age_s >= RETRY_S
        return self._is_full or age_s >= (PART_S if quiet else LONGEST_PART_S)

    def _write(self, item: Window | commands.NurseCommand) -> None:
        if not self._part:
            return
        if self._jobs.qsize() >= MAX_WAITING:
            self.fault = "features are not being kept: the disk is too slow"
        else:
            self._jobs.put(lambda: self._append(item))

    def _work(self) -> None:
        while (job := self._jobs.get()) is not None:
            try:
                job()
            except (InputError, OSError) as error:
                self.fault = f"features are not being kept: {error}"
                with suppress(InputError):
                    self._close_part()

    def _append(self, item: Window | commands.NurseCommand) -> None:
        if self._writer is not None:
            self._writer.add_window(item)
            self._is_full = self._writer.size_bytes >= self._max_bytes / MIN_PARTS

    def _open_part(self, description: stored.Description, start: bytes) -> None:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        parts = self._parts()
        sizes = [sum(file.stat().st_size for file in part.iterdir()) for part in parts]
        needed = self._max_bytes // MIN_PARTS + len(start)
        spare = shutil.disk_usage(self._folder).free - MIN_FREE_BYTES
        if spare + sum(sizes) < needed:
            raise InputError(f"{self._folder}: the disk is nearly full")
        room = min(self._max_bytes - sum(sizes), spare)
        for part, size in zip(parts, sizes, strict=True):
            if room >= needed:
                break
            shutil.rmtree(part)
            room += size
        # Numbered, because the wall clock may run backwards between one part and the next.
        number = int(parts[-1].name[:6]) + 1 if parts else 1
        name = f"{number:06}-{time.strftime('%Y%m%d-%H%M')}-{_mark(description.stay)}"
        self._writer = RecordingWriter(self._folder / name, False, description, start)
        self.fault = None

    def _close_part(self) -> None:
        writer, self._writer = self._writer, None
        if writer is not None:
            is_empty = not writer.size_bytes
            writer.close()
            if is_empty:
                shutil.rmtree(writer.folder)

    def _delete(self, marks: tuple[str, ...]) -> None:
        for part in self._parts():
            if part.name.endswith(marks):
                shutil.rmtree(part, ignore_errors=True)
                if part.exists():
                    log.error("%s cannot be deleted, though consent was withdrawn", part)
                else:
                    log.info("%s is deleted: consent was withdrawn", part.name)

    def _parts(self) -> list[Path]:
        """Return the folders that this class made, oldest first. Nothing else there is touched."""
        return sorted(self._folder.glob("[0-9]" * 6 + "-*-*-stay-*"))


def _mark(stay: str) -> str:
    return f"stay-{uuid.uuid5(uuid.NAMESPACE_OID, stay).hex[:10]}"


def _impersonal_state(monitor: Monitor) -> bytes:
    """Recordings leave the device, so they hold no face template and no nurse's name."""
    snapshot = monitor.snapshot()
    snapshot.alarms = copy.deepcopy(snapshot.alarms)
    for person in snapshot.people:
        person.templates = []
    for alarm in snapshot.alarms.alarms:
        alarm.by = None
    return msgspec.msgpack.encode(snapshot)
