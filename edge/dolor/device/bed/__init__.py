"""One monitored bed: samples in, messages out. Replay, the demo and the service all run this."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dolor.config import Config
from dolor.core.alerts import Alarm
from dolor.core.bundle.codec import Bundle
from dolor.core.errors import InputError
from dolor.core.faults import Fault
from dolor.core.pipeline import Pipeline
from dolor.core.records import Assessment, Sample, Window
from dolor.device.bed.inbox import Inbox
from dolor.device.bed.reports import Reporter
from dolor.device.bed.watch import Watch
from dolor.device.mqtt.outbox import Outbox
from dolor.protocol import topics
from dolor.protocol.messages import (
    AlertMessage,
    AssessmentMessage,
    DeliveryStatus,
    Discharge,
    NurseCommand,
    Received,
    StatusMessage,
    encode,
)

if TYPE_CHECKING:
    from dolor.device.mqtt.delivery import Delivery
    from dolor.device.mqtt.link import Link

BedMessage = AssessmentMessage | AlertMessage

log = logging.getLogger(__name__)


class Bed:
    """The pipeline, its alarms, the nurses' commands and delivery.

    One thread pushes and closes. The messages that it gets back are already stored (given a
    `state_dir`) and sent (given `connect`). Commands and faults take effect on the next push.
    """

    def __init__(
        self,
        config: Config,
        bundle: Bundle,
        state_dir: Path | None = None,
        connect: bool = False,
        features: bool = False,
        simulated: bool = False,
    ) -> None:
        self.status_extra: dict[str, Any] = {}
        self.on_discharge: list[Callable[[], None]] = []
        self.inbox = Inbox(self._answer, self._confirm)
        self._lock = threading.RLock()  # the delivery thread reads the status
        self._faults: dict[str, str | None] = {}
        self._followed_faults: dict[str, str] | None = None
        self._unreturned: list[BedMessage] = []
        self._delivery: Delivery | None = None
        self._keeps_state = state_dir is not None
        self._closed = False
        pipeline = Pipeline(bundle, config)
        path = None if state_dir is None else state_dir / f"outbox-{config.bed.id}.sqlite"
        self._outbox = Outbox(path, config.mqtt.outbox_limit)
        self._watch = Watch(pipeline, config.alarms, self._outbox.stored)
        self._reporter = Reporter(config.bed, self._watch, features, simulated)
        self._standing = self._watch.standing()
        if self._outbox.loss:
            self._commit(self._watch.policy.report("storage", self._outbox.loss))
        if connect:
            self._connect(config)

    @property
    def pipeline(self) -> Pipeline:
        return self._watch.pipeline

    @pipeline.setter
    def pipeline(self, pipeline: Pipeline) -> None:
        self._watch.pipeline = pipeline

    @property
    def last_assessment(self) -> Assessment | None:
        return self._reporter.latest

    @property
    def in_episode(self) -> bool:
        return self._watch.policy.in_episode

    @property
    def alarms(self) -> list[AlertMessage]:
        """The open alarms, as they stand."""
        with self._lock:
            return self._reporter.alerts(self._watch.policy.state.alarms)

    @property
    def delivery_failing(self) -> bool:
        return self._delivery is not None and self._delivery.failure is not None

    @property
    def outbox_size(self) -> int:
        return len(self._outbox.entries)

    @property
    def link(self) -> "Link | None":
        return self._delivery.link if self._delivery else None

    def push(self, sample: Sample) -> list[BedMessage]:
        self._prepare()
        # Window by window, so that an episode freezes the baseline even within one long tick.
        for window in self.pipeline.extractor.push(sample):
            self._score(window)
        return self._take_messages()

    def push_window(self, window: Window) -> list[BedMessage]:
        """Take stored features in place of samples."""
        self._prepare()
        self._score(window)
        return self._take_messages()

    def push_assessment(self, assessment: Assessment) -> list[BedMessage]:
        """Take a result that was scored elsewhere."""
        self._prepare()
        self._take(assessment)
        return self._take_messages()

    def poll(self) -> list[BedMessage]:
        """Act on commands and faults when there is no sample to push."""
        self._prepare()
        return self._take_messages()

    def set_fault(self, name: str, reason: str | None) -> None:
        """Keep a technical alarm up until the reason is None. Any thread may call it."""
        self._faults[name] = reason

    def status(self, offline_reason: str | None = None) -> StatusMessage:
        delivery = self._delivery
        health = DeliveryStatus(
            failing=self.delivery_failing,
            reason=delivery.failure if delivery else None,
            outbox=self.outbox_size,
            dropped_alerts=self._outbox.dropped,
            dropped_assessments=delivery.dropped_assessments if delivery else 0,
        )
        with self._lock:
            if offline_reason:
                return self._reporter.offline(health, offline_reason)
            return self._reporter.online(health, dict(self.status_extra))

    def publish_status(self) -> None:
        if self._delivery:
            self._delivery.request_status()

    def close(self) -> list[BedMessage]:
        """Store the state, flush to a live broker, and return the last events, if any."""
        if self._closed:
            return []
        self._closed = True
        last = self.poll()
        if self._keeps_state:
            self._outbox.commit((), self._watch.to_store(everything=True))
        if self._delivery:
            self._delivery.close()
        self._outbox.close()
        return last

    def __enter__(self) -> "Bed":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connect(self, config: Config) -> None:
        from dolor.device.mqtt import delivery  # a bed without a broker needs no paho

        was_failing = self._watch.policy.active("delivery") is not None
        try:
            self._delivery = delivery.Delivery(
                config.mqtt, config.bed.id, self._outbox, self.status, was_failing
            )
        except InputError:
            self._outbox.close()
            raise
        commands = topics.topic(config.bed.id, topics.COMMAND)
        self._delivery.link.listen(
            commands, lambda got: self.inbox.put(bytes(got.payload), got.retain)
        )
        self._delivery.start()

    def _prepare(self) -> None:
        for _ in range(len(self.inbox.waiting)):
            self._obey(self.inbox.waiting.popleft())
        self._follow_faults()

    def _score(self, window: Window) -> None:
        self._watch.hold_baseline()
        self._take(self.pipeline.scorer.assess(window))

    def _take(self, assessment: Assessment) -> None:
        with self._lock:
            shown, events = self._watch.take(assessment)
            message = self._reporter.assessment(shown)
            self._unreturned.append(message)
            self._commit(events)
        if self._delivery:
            self._delivery.send_assessment(message)
        self._follow_faults()

    def _obey(self, command: NurseCommand) -> None:
        try:
            with self._lock:
                self.inbox.check(command, self._watch.patient.log)
                self._commit(self._watch.obey(command))
        except InputError as refusal:
            self.inbox.refuse(command, str(refusal))
            return
        if isinstance(command, Discharge):
            for wipe in self.on_discharge:
                wipe()
        self.inbox.accept(command)

    def _follow_faults(self) -> None:
        reasons = self._faults.copy()
        reasons["storage"] = self._outbox.fault
        reasons["delivery"] = self._delivery.failure if self._delivery else None
        if self._watch.patient.is_suspect:
            reasons["baseline"] = f"{Fault.SUSPECT_BASELINE}: assess, then confirm it or reset it"
        faults = {cause: reason for cause, reason in reasons.items() if reason}
        if faults != self._followed_faults:
            self._followed_faults = faults
            with self._lock:
                events = self._watch.policy.set_faults(faults)
                self._commit(events)
            for event in events:
                if event.active:
                    log.error("%s: %s", event.cause, event.reason)
                else:
                    log.info("%s: the fault has ended", event.cause)

    def _commit(self, events: list[Alarm]) -> None:
        """Store the events with the state that they leave, and then send them."""
        alerts = self._reporter.alerts(events)
        self._unreturned += alerts
        state = self._watch.to_store() if self._keeps_state else {}
        if state or self._outbox.fault or (alerts and (self._keeps_state or self._delivery)):
            self._outbox.commit(alerts, state)
        if self._delivery:
            if alerts:
                self._delivery.send_alerts()
            if (standing := self._watch.standing()) != self._standing:
                self._standing = standing
                self._delivery.request_status()

    def _take_messages(self) -> list[BedMessage]:
        taken, self._unreturned = self._unreturned, []
        return taken

    def _answer(self, command: NurseCommand | None, refusal: str | None) -> None:
        if self.link:
            self.link.publish(topics.REPLY, encode(self._reporter.reply(command, refusal)), qos=1)

    def _confirm(self, receipt: Received) -> None:
        if self._delivery:
            self._delivery.receive(receipt)
