"""A ward that has died cannot say so. An outside watcher notices when these requests stop."""

import logging
import threading
import time
from collections.abc import Callable

import httpx

from dolor_ward.outbound.courier import TIMEOUT_S, UndeliveredError, failure_words
from dolor_ward.outbound.settings import HeartbeatSettings

log = logging.getLogger(__name__)

RETRY_S = 1.0  # while the ward is unwell, so that the first beat comes as soon as it is well


class Heartbeat:
    """Nothing is queued: a late beat would vouch for a time when the ward was not well."""

    id = "heartbeat"
    name = "Heartbeat"

    def __init__(
        self, settings: HeartbeatSettings, why_unreliable: Callable[[], str | None]
    ) -> None:
        self.failure: str | None = None
        self.withheld: str | None = None
        self.delivered_at: float | None = None
        self._settings = settings
        self._why_unreliable = why_unreliable
        self._client = httpx.Client(timeout=TIMEOUT_S)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=self.name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def test(self) -> str:
        if reason := self._why_unreliable():
            raise UndeliveredError(f"withheld, as {reason}")
        self._beat()
        return "the watcher answered"

    def _beat(self) -> None:
        try:
            with self._client.stream("GET", self._settings.url) as response:
                if not response.is_success:
                    raise UndeliveredError(f"it answered HTTP {response.status_code}")
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise UndeliveredError(failure_words(error)) from None
        self.delivered_at = time.time()

    def _run(self) -> None:
        with self._client:
            while not self._stopping.wait(self._step()):
                pass

    def _step(self) -> float:
        self.withheld = self._why_unreliable()
        if self.withheld:
            return RETRY_S
        try:
            self._beat()
            self.failure = None
        except UndeliveredError as error:
            if self.failure != str(error):
                log.warning("%s: %s", self.name, error)
            self.failure = str(error)
        return self._settings.every_s
