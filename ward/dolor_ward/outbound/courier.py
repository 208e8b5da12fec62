"""A thread for each receiver, so that a slow one delays nothing but its own messages."""

import logging
import random
import ssl
import threading
import time
from typing import Protocol

from dolor_ward.outbound.outbox import Item, SendQueue

log = logging.getLogger(__name__)

TIMEOUT_S = 8.0  # for one exchange, and less than a page waits for the answer to a test
POLL_S = 0.25
FIRST_BACK_OFF_S, LONGEST_BACK_OFF_S = 0.25, 10.0
PAUSE_AFTER_REFUSAL_S = 0.05


class UndeliveredError(Exception):
    """The receiver is out of reach. The words go on pages and in logs, so hold no secret."""


class RefusedError(UndeliveredError):
    """The receiver is there, and will not take this message."""


def failure_words(error: BaseException) -> str:
    """Say why a connection failed, without the library's own text, which may quote an address."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "its certificate is not trusted"
        if isinstance(cause, ssl.SSLError):
            return "TLS failed"
        if isinstance(cause, TimeoutError):
            return "no answer in time"
        if isinstance(cause, OSError) and cause.strerror:
            return cause.strerror.lower()
        cause = cause.__cause__ or cause.__context__
    return "the connection failed"


class Destination(Protocol):
    id: str  # in the outbox
    name: str  # on the page
    most_waiting: int
    most_at_once: int

    def choose(self, items: list[Item]) -> list[Item]:
        """Return those of the waiting items that go in the next message, if any does yet."""

    def send(self, items: list[Item]) -> bool:
        """Return once the receiver has them (False: none was left to send), or raise."""

    def test(self) -> str:
        """Return what a test has shown, or raise UndeliveredError. Any thread may call it."""

    def close(self) -> None: ...


class Courier:
    def __init__(self, receiver: Destination, outbox: SendQueue) -> None:
        self.receiver = receiver
        self.failure: str | None = None
        self.refusal: str | None = None  # the latest
        self.delivered_at: float | None = None
        self._outbox = outbox
        self._sending_since: float | None = None
        self._wake = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name=receiver.name, daemon=True)

    @property
    def fault(self) -> str | None:
        """Why nothing gets through. A receiver that answers a byte at a time never times out."""
        since = self._sending_since
        stuck = since is not None and time.monotonic() - since > TIMEOUT_S
        return self.failure or ("no answer in time" if stuck else None)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def _run(self) -> None:
        back_off_s = FIRST_BACK_OFF_S
        while not self._stopping:
            self._wake.clear()
            try:
                wait_s = self._deliver()
                back_off_s = FIRST_BACK_OFF_S
            except Exception as error:  # a courier that died would fail in silence
                known = isinstance(error, UndeliveredError)
                self._set_failure(str(error) if known else f"a fault here: {type(error).__name__}")
                wait_s = back_off_s * random.uniform(0.5, 1)
                back_off_s = min(2 * back_off_s, LONGEST_BACK_OFF_S)
            if not self._stopping:
                self._wake.wait(wait_s)
        self.receiver.close()

    def _deliver(self) -> float:
        """Send one message, and return how long to wait before the next."""
        waiting = self._outbox.due(self.receiver.id, self.receiver.most_at_once)
        if not waiting:
            self._set_failure(None)
        if not (items := waiting and self.receiver.choose(waiting)):
            return POLL_S
        self._sending_since = time.monotonic()
        try:
            if self.receiver.send(items):
                self.delivered_at = time.time()
        except RefusedError as error:
            self._set_failure(None)
            if self.refusal != str(error):
                log.warning("%s: %s", self.receiver.name, error)
            self.refusal = str(error)
            self._outbox.postpone(items)
            return PAUSE_AFTER_REFUSAL_S
        finally:
            self._sending_since = None
        self._outbox.remove(items)
        self._set_failure(None)
        return 0

    def _set_failure(self, failure: str | None) -> None:
        if failure != self.failure:
            level = logging.WARNING if failure else logging.INFO
            log.log(level, "%s: %s", self.receiver.name, failure or "reached again")
        self.failure = failure
