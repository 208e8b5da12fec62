"""Orders that come over MQTT, and the bundle that they bring piece by piece."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from dolor.config import Config
from dolor.core.bundle.codec import as_input_error
from dolor.core.errors import InputError
from dolor.device.updates.store import ModelStore
from dolor.protocol.orders import Chunk, Discard, Offer, Order, Promote, RollBack, Transfer

SOURCE = "the offered bundle"

log = logging.getLogger(__name__)


class BundleDownload:
    """Keeps what has arrived in a file named by its hash, so any later offer resumes it."""

    def __init__(self, store: ModelStore, config: Config, on_progress: Callable[[], None]) -> None:
        self.progress: Transfer | None = None
        self._store = store
        self._config = config
        self._on_progress = on_progress
        self._offer: Offer | None = None

    def obey(self, order: Order) -> None:
        if isinstance(order, Offer | Chunk):
            self._receive(order)
            return
        with self._store.edit() as state:
            candidate = state.candidate.model.digest if state.candidate else None
            if isinstance(order, Promote) and order.digest == candidate:
                state.approve(order.skip_shadow)
            elif isinstance(order, Discard | RollBack) and order.digest == candidate:
                state.discard("the rollout was withdrawn")
            elif isinstance(order, RollBack) and state.active.holds(order.digest):
                state.roll_back("ordered by dolor-tools deploy")

    def _receive(self, order: Offer | Chunk) -> None:
        if isinstance(order, Offer) and order != self._offer:
            self._offer, self.progress = order, Transfer(order.attempt, "receiving", 0, order.size)
        offer = self._offer
        if not (offer and self.progress and self.progress.phase == "receiving"):
            return
        if order.sha256 != offer.sha256:
            return
        path = self._store.incoming(offer.sha256)
        try:
            with as_input_error(SOURCE):
                received = self._append(order, path)
                self._advance(received=received)
                if received >= offer.size:
                    self._finish(offer, path)
        except InputError as error:
            log.warning("refused %s", error)
            self._store.drop_incoming()
            self._advance(phase="refused", reason=str(error).removeprefix(f"{SOURCE}: "))

    def _append(self, order: Offer | Chunk, path: Path) -> int:
        if not self._config.models.trusted_keys:
            self._store.check_signature(b"")  # refuses, so there is no use in receiving it
        self._store.drop_incoming(but=path)
        with path.open("ab") as file:
            if isinstance(order, Chunk) and order.offset == file.tell():
                file.write(order.data)
            return file.tell()

    def _finish(self, offer: Offer, path: Path) -> None:
        from dolor.device.updates.install import install

        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != offer.sha256:
            raise ValueError("damaged on the way or by a power cut: deploy it again")
        self._advance(phase="checking")
        self._on_progress()
        install(content, SOURCE, self._store, self._config, offer.promotion, offer.allow_older)
        self._store.drop_incoming()
        self._advance(phase="accepted")

    def _advance(self, **changes: Any) -> None:
        assert self.progress is not None
        self.progress = msgspec.structs.replace(self.progress, **changes)
