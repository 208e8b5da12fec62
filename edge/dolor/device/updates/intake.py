"""The thread that takes bundles in and reports, so that no assessment waits for a check."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from dolor.config import Config
from dolor.core.errors import InputError
from dolor.device.updates.drop import DropFolders
from dolor.device.updates.store import ModelStore
from dolor.device.updates.transfer import BundleDownload
from dolor.protocol.orders import MAX_ORDER_BYTES, decode_order, report_of

SCAN_EVERY_S = 3.0
MAX_WAITING_ORDERS = 16  # more are dropped, and their sender repeats them
CLOSE_WITHIN_S = 3.0

log = logging.getLogger(__name__)


class Intake:
    def __init__(
        self, store: ModelStore, config: Config, publish: Callable[[bytes], object]
    ) -> None:
        self._download = BundleDownload(store, config, self._report)
        self._store = store
        self._publish = publish
        self._drop_folders = DropFolders(store, config) if config.models.trusted_keys else None
        self._orders: queue.Queue[bytes | None] = queue.Queue(MAX_WAITING_ORDERS)
        self._running: tuple[str, str | None] | None = None
        self._published = b""
        self._scanned_at_s = -SCAN_EVERY_S
        self._complaint = ""
        self._closing = False
        self._thread = threading.Thread(target=self._work, name="model-inbox", daemon=True)
        self._thread.start()

    def post(self, order: bytes | None) -> None:
        """Hand over an order's payload, from any thread. None only asks for a fresh report."""
        with suppress(queue.Full):  # of an oversized one, only enough to refuse it by
            self._orders.put_nowait(order and order[: MAX_ORDER_BYTES + 1])

    def announce(self, running: str, fault: str | None) -> None:
        if (running, fault) != self._running:  # the rest is reported at the next scan
            self._running = running, fault
            self.post(None)

    def close(self) -> None:
        self._closing = True
        self.post(None)
        self._thread.join(CLOSE_WITHIN_S)

    def _work(self) -> None:
        while not self._closing:
            try:
                self._step()
            except Exception as error:  # nothing that arrives may end updates for good
                if str(error) != self._complaint:
                    expected = isinstance(error, InputError)
                    log.warning("model updates: %s", error, exc_info=not expected)
                self._complaint = str(error)

    def _step(self) -> None:
        try:
            with suppress(queue.Empty):
                if payload := self._orders.get(timeout=SCAN_EVERY_S):
                    self._obey(payload)
            if self._drop_folders and time.monotonic() - self._scanned_at_s >= SCAN_EVERY_S:
                self._scanned_at_s = time.monotonic()
                self._drop_folders.scan()
        finally:
            self._report()

    def _obey(self, payload: bytes) -> None:
        try:
            order = decode_order(payload)
        except ValueError as error:
            raise InputError(f"a malformed order: {error}") from None
        self._download.obey(order)

    def _report(self) -> None:
        if self._running is not None and not self._closing:
            report = report_of(self._store.read(), *self._running, self._download.progress)
            if (payload := msgspec.json.encode(report)) != self._published:
                self._publish(payload)
                self._published = payload
