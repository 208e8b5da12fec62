"""Sends the outbox until it is confirmed, keeps the status fresh, and says when neither works.

Its times are real seconds on the monotonic clock, however fast a recording plays.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from paho.mqtt.client import MQTTMessage, MQTTMessageInfo

from dolor.device.mqtt import home_assistant
from dolor.device.mqtt.link import STALL_S, Link, Session, is_done
from dolor.device.mqtt.outbox import Outbox, Pending
from dolor.protocol import topics
from dolor.protocol.connect import NAME_IN_USE
from dolor.protocol.messages import AssessmentMessage, Received, StatusMessage, encode
from dolor.protocol.settings import MqttSettings

HEARTBEAT_S = 10.0
SENDS_PER_TIMEOUT = 3
MAX_WAITING_RECEIPTS = 20_000
_BUSY_POLL_S, _IDLE_POLL_S = 0.02, 1.0

log = logging.getLogger(__name__)


class _Attempt(NamedTuple):
    session: Session
    sent: MQTTMessageInfo
    time_s: float

    @property
    def refusal(self) -> str | None:
        return self.session.refusals.get(self.sent.mid)


class Delivery:
    """`status(None)` gives the bed's status now, and `status(reason)` an offline one."""

    def __init__(
        self,
        settings: MqttSettings,
        bed: str,
        outbox: Outbox,
        status: Callable[[str | None], StatusMessage],
        was_failing: bool = False,
    ) -> None:
        self._settings = settings
        self._bed = bed
        self._outbox = outbox
        self._status = status
        self._sending = threading.Lock()
        self._attempts: dict[Pending, _Attempt] = {}
        self._receipts: deque[Received] = deque(maxlen=MAX_WAITING_RECEIPTS)
        self._refusal: str | None = None
        self._status_attempt: _Attempt | None = None
        self._status_refusal: str | None = None
        self._connected_at_s = time.monotonic()
        self._status_due_s = 0.0
        self._wake = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._work, name="mqtt-delivery", daemon=True)
        self.failure: str | None = "alerts were not arriving" if was_failing else None
        self.dropped_assessments = 0
        self.link = Link(settings, bed, lambda: encode(status("connection lost")))
        self.link.on_connect = self._on_connect
        if settings.home_assistant:
            self.link.listen(topics.HOME_ASSISTANT_STATUS, self._on_home_assistant)

    def start(self) -> None:
        self.link.start()
        self._step()
        self._thread.start()

    def send_assessment(self, assessment: AssessmentMessage) -> None:
        if not self.link.stream(topics.ASSESSMENT, encode(assessment)):
            self.dropped_assessments += 1

    def send_alerts(self) -> None:
        """Send what is new, what an earlier connection had, and what has waited too long."""
        resend_s = self._settings.receipt_timeout_s / SENDS_PER_TIMEOUT
        topic = topics.topic(self._bed, topics.ALERT)
        with self._sending:
            session, now_s = self.link.session, time.monotonic()
            if session is None:
                return
            for entry in self._outbox.entries:
                last = self._attempts.get(entry)
                if last and last.session is session:
                    overdue = now_s - last.time_s >= resend_s and not self._closing
                    if not (overdue and is_done(last.sent)):
                        continue
                sent = session.send(topic, encode(entry.alert), 1, False)
                if sent is None:
                    return
                self._attempts[entry] = _Attempt(session, sent, now_s)

    def receive(self, receipt: Received) -> None:
        self._receipts.append(receipt)
        self._wake.set()

    def request_status(self) -> None:
        self._status_due_s = 0.0
        self._wake.set()

    def close(self) -> None:
        """Hand a live broker all that is left. Receipts are not waited for."""
        self._closing = True
        self._wake.set()
        self._thread.join()
        fewest, deadline_s = None, 0.0
        while self.link.connected:
            self.send_alerts()
            left = self._take_answers()
            if fewest is None or left < fewest:
                fewest, deadline_s = left, time.monotonic() + STALL_S
            if not left or time.monotonic() > deadline_s:
                break
            time.sleep(_BUSY_POLL_S)
        # The broker reads in order: once it has this, it has every assessment too.
        if sent := self._send_status("stopped"):
            with suppress(RuntimeError):
                sent.wait_for_publish(STALL_S)
        unsent = self._take_answers()
        self.link.close()
        if unsent:
            log.error("%d alert events were not delivered: the broker never took them", unsent)
        if unconfirmed := len(self._outbox.entries) - unsent:
            log.warning("%d alert events reached the broker, but no receipt came", unconfirmed)
        if self.dropped_assessments:
            log.warning("%d assessments did not reach the broker", self.dropped_assessments)

    def _work(self) -> None:
        wait_s = 0.0
        while not self._closing:
            self._wake.wait(wait_s)
            self._wake.clear()
            try:
                wait_s = _BUSY_POLL_S if self._step() else _IDLE_POLL_S
            except Exception:
                if self.failure is None:
                    log.exception("delivery failed")
                self.failure, wait_s = "delivery has an internal fault", _IDLE_POLL_S

    def _step(self) -> bool:
        """Return whether the broker owes an answer."""
        unanswered = self._take_answers()
        self.send_alerts()
        self._update_failure()
        session, now_s, last = self.link.session, time.monotonic(), self._status_attempt
        if session and now_s >= self._status_due_s:
            if last and last.session is session and not is_done(last.sent):
                return True  # one at a time: behind a slow broker they would crowd out the alerts
            self._status_due_s = now_s + HEARTBEAT_S
            if sent := self._send_status(None):
                self._status_attempt = _Attempt(session, sent, now_s)
        return self.link.connected and unanswered > 0

    def _take_answers(self) -> int:
        """Take in receipts and the broker's answers. Return how many events it has yet to take."""
        receipts = [self._receipts.popleft() for _ in range(len(self._receipts))]
        unanswered = 0
        with self._sending:
            entries, session = self._outbox.entries, self.link.session
            self._attempts = {e: self._attempts[e] for e in entries if e in self._attempts}
            for entry in entries:
                last = self._attempts.get(entry)
                if last is None or last.session is not session or not is_done(last.sent):
                    unanswered += 1
                    continue
                refusal = last.refusal
                if refusal and refusal != self._refusal:
                    log.error("the broker refuses alerts: %s", refusal)
                self._refusal = refusal
                if not refusal and self._settings.receipts == "broker":
                    receipts.append(Received(entry.alert.id, None, entry.alert.sequence))
        self._outbox.confirm(receipts)
        return unanswered

    def _update_failure(self) -> None:
        """Once failing, stay so until everything has got through."""
        now_s, timeout_s = time.monotonic(), self._settings.receipt_timeout_s
        entries, connected = self._outbox.entries, self.link.connected
        if connected:
            self._connected_at_s = now_s
        waited_s = now_s - min([self._connected_at_s, *(e.queued_at_s for e in entries[:1])])
        if (status := self._status_attempt) and is_done(status.sent):
            self._status_refusal = status.refusal
        failure: str | None
        if self.link.evictions.contested:
            failure = NAME_IN_USE
        elif connected and entries and self._refusal:
            failure = f"the broker refuses alerts: {self._refusal}"
        elif connected and self._status_refusal:
            # Most likely the bed's id is not its certificate's name. Say so before an alert is due.
            failure = f"the broker refuses this bed's status: {self._status_refusal}"
        elif connected and not entries:
            failure = None
        elif waited_s < timeout_s:
            failure = self.failure
        elif connected:
            failure = f"no receiver has confirmed an alert in {timeout_s:g} s"
        else:
            failure = f"cannot reach the broker: {self.link.fault or 'no answer'}"
        if failure != self.failure:
            self.failure = failure
            self._status_due_s = 0.0

    def _send_status(self, offline_reason: str | None) -> MQTTMessageInfo | None:
        payload = encode(self._status(offline_reason))
        return self.link.send(topics.topic(self._bed, topics.STATUS), payload, 1, True)

    def _on_connect(self) -> None:
        self._announce()
        self.request_status()

    def _on_home_assistant(self, message: MQTTMessage) -> None:
        if message.payload == b"online":
            self._announce()

    def _announce(self) -> None:
        if self._settings.home_assistant:
            topic = topics.home_assistant_config(self._bed)
            self.link.send(topic, home_assistant.discovery(self._bed), 1, True)
