"""Alert events that no receiver has confirmed yet."""

import logging
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from dolor.protocol.messages import AlertMessage, Received, decode, encode

if TYPE_CHECKING:
    from dolor.device.mqtt.storage import Store

_EVENT = "event/"

log = logging.getLogger(__name__)


def outbox_path(state_dir: Path, bed: str) -> Path:
    return state_dir / f"outbox-{bed}.sqlite"


@dataclass(eq=False, slots=True)
class Pending:
    alert: AlertMessage
    queued_at_s: float = field(default_factory=time.monotonic)

    @property
    def name(self) -> str:
        return f"{_EVENT}{self.alert.id}/{self.alert.sequence}"


class Outbox:
    """A bounded queue, on disk if it has a path. Any thread may use it.

    The state that goes with the events is committed with them, so that after a power cut
    there is never an alarm without its `raised`, nor the reverse.
    """

    def __init__(self, path: Path | None, limit: int) -> None:
        self._limit = limit
        self._lock = threading.Lock()
        self._store: Store | None = None
        self.entries: tuple[Pending, ...] = ()
        self.dropped = 0
        if path is not None:
            from dolor.device.mqtt import storage  # a bed without a state folder needs no SQLite

            self._store = storage.Store(path)
            values = self._store.values
            events = (value for name, value in values.items() if name.startswith(_EVENT))
            self.entries = tuple(Pending(decode(event, AlertMessage)) for event in events)

    @property
    def fault(self) -> str | None:
        return self._store.fault if self._store else None

    def take_loss(self) -> str | None:
        """Say, once, why the file has been set aside."""
        if self._store is None or self._store.loss is None:
            return None
        loss, self._store.loss = self._store.loss, None
        return loss

    def wipe_damaged(self) -> None:
        if self._store:
            self._store.wipe_damaged()

    def stored(self, name: str) -> bytes | None:
        return self._store.values.get(name) if self._store else None

    def commit(self, alerts: Iterable[AlertMessage], state: Mapping[str, bytes | None]) -> None:
        """Store the events and the state, and only then offer the events for sending."""
        new = [Pending(alert) for alert in alerts]
        changes: dict[str, bytes | None] = {**state, **{e.name: encode(e.alert) for e in new}}
        with self._lock:
            entries = [*self.entries, *new]
            while len(entries) > self._limit:
                least = min(entries, key=_importance)
                entries.remove(least)
                changes[least.name] = None
                if not self.dropped:
                    log.error("the outbox is full: dropping the oldest, pain alerts last")
                self.dropped += 1
            self._replace(entries, changes)

    def confirm(self, receipts: Iterable[Received]) -> None:
        """Forget what these name. Also retries a write that failed."""
        with self._lock:
            entries = list(self.entries)
            changes: dict[str, None] = {}
            for receipt in receipts:
                named = [entry for entry in entries if _is_named(entry.alert, receipt)]
                # One receipt for "reminded" stands for one reminder.
                for entry in named[:1] if receipt.event else named:
                    entries.remove(entry)
                    changes[entry.name] = None
            self._replace(entries, changes)

    def close(self) -> None:
        if self._store:
            self._store.close()

    def _replace(self, entries: list[Pending], changes: Mapping[str, bytes | None]) -> None:
        if self._store:
            self._store.write(changes)
        self.entries = tuple(entries)


def _importance(entry: Pending) -> tuple[bool, bool]:
    return entry.alert.event == "raised", entry.alert.kind == "pain"


def _is_named(alert: AlertMessage, receipt: Received) -> bool:
    return (
        alert.id == receipt.id
        and receipt.event in (None, alert.event)
        and receipt.sequence in (None, alert.sequence)
    )
