"""A `Monitor` with its stored state and its MQTT link: samples in, messages out."""

import logging
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dolor.config import Config
from dolor.core.alerts import Alarm
from dolor.core.bundle.codec import Bundle
from dolor.core.commands import Acknowledge, SetRecording, first_stay
from dolor.core.errors import InputError
from dolor.core.monitor import Monitor, Output
from dolor.core.patient import Patient
from dolor.core.records import Frame, Sample, Window
from dolor.device.mqtt.inbox import Inbox
from dolor.device.mqtt.outbox import Outbox, outbox_path
from dolor.device.mqtt.reports import Reporter
from dolor.device.shadow import Shadow
from dolor.device.state import DeviceState
from dolor.device.updates.proposal import Proposal
from dolor.protocol import topics
from dolor.protocol.messages import (
    AlertMessage,
    AssessmentMessage,
    BedMessage,
    DeliveryStatus,
    NurseCommand,
    Received,
    StatusMessage,
    encode,
)

if TYPE_CHECKING:
    from dolor.device.archive import Archive
    from dolor.device.mqtt.delivery import Delivery
    from dolor.device.mqtt.link import Link

log = logging.getLogger(__name__)


class Bed:
    """The service, `replay` and the demos all run this.

    One thread pushes and closes. The messages that it gets back are already stored (given a
    `state_dir`) and sent (given `connect`). Commands and faults take effect as it pushes.
    """

    def __init__(
        self,
        config: Config,
        bundle: Bundle,
        state_dir: Path | None = None,
        connect: bool = False,
        features: bool = False,
        simulated: bool = False,
        make_monitor: Callable[[str], Monitor] | None = None,
        keep_features: bool = False,
    ) -> None:
        """With no stored state it starts afresh, or from what `make_monitor(stay)` gives."""
        self._is_silent = keep_features and config.study.silent
        self.details: dict[str, Any] = {}  # goes into the status
        self.shadow: Shadow | None = None
        self.inbox = Inbox(self._answer, self._confirm)
        self._lock = threading.RLock()  # the delivery thread reads the status
        self._faults: dict[str, str | None] = {}
        self._followed_faults: dict[str, str] | None = None
        self._unreturned: list[BedMessage] = []
        self._delivery: Delivery | None = None
        self._keeps_state = state_dir is not None
        self._closed = False
        path = state_dir and outbox_path(state_dir, config.bed.id)
        self._outbox = Outbox(path, config.mqtt.outbox_limit)
        # A replay that keeps and sends nothing has no stay, so that it always prints the same.
        stay = first_stay() if state_dir or connect else ""
        self._state = DeviceState(
            bundle,
            config,
            self._outbox.stored,
            lambda: make_monitor(stay) if make_monitor else Monitor(bundle, config, Patient(stay)),
        )
        self.monitor = self._state.monitor
        self._reporter = Reporter(config, self._state, features, simulated, self._is_silent)
        self._summary: tuple = ()
        self._archive: Archive | None = None
        if keep_features and config.record is not None:
            from dolor.device import archive

            self._archive = archive.Archive(config, self.monitor, simulated)
            self._archive.delete_stays(self._state.withdrawn)  # a power cut may have stopped it
        self._shows_features = features or self._archive is not None
        self.monitor.measures_everything = self._shows_features
        self._commit([])
        if connect:
            self._connect(config)

    @property
    def alarms(self) -> list[AlertMessage]:
        """The open alarms, as they stand."""
        with self._lock:
            return self._reporter.open_alerts()

    @property
    def delivery_failing(self) -> bool:
        return self._delivery is not None and self._delivery.failure is not None

    @property
    def outbox_size(self) -> int:
        return len(self._outbox.entries)

    @property
    def link(self) -> "Link | None":
        return self._delivery.link if self._delivery else None

    @property
    def _is_recording(self) -> bool | None:
        if self._archive is None:
            return None
        consent = self._state.consent
        return self._archive.settings.consent == "given" if consent is None else consent

    def push(self, sample: Sample | Window | None) -> list[BedMessage]:
        """Act on waiting commands and faults, and then on the sample, if there is one."""
        for _ in range(len(self.inbox.waiting)):
            self._obey(self.inbox.waiting.popleft())
        if not isinstance(sample, Frame):  # frames are many, and a tick is never far behind
            self._follow_faults()
        if self._archive is not None:
            self._archive.prepare(bool(self._is_recording))
        with self._lock:
            outputs = self.monitor.push(sample)
            if outputs:
                self._commit(outputs)
        if self._archive is not None:
            self._archive.add(outputs)
        if self.shadow is not None:
            self.shadow.push(sample, outputs)
        if self._delivery:
            for message in self._unreturned:
                if isinstance(message, AssessmentMessage):
                    self._delivery.send_assessment(message)
        messages, self._unreturned = self._unreturned, []
        return messages

    def follow(self, proposal: Proposal) -> None:
        """Run the proposed models from the next sample on."""
        warm = self.shadow.monitor if self.shadow else None
        with self._lock:
            if proposal.active is not self.monitor.bundle:
                is_promoted = warm is not None and warm.bundle is proposal.active
                self.monitor.use(proposal.active, warm if is_promoted else None)
        if proposal.candidate is None:
            self.shadow = None
        elif warm is None or warm.bundle is not proposal.candidate:
            self.shadow = Shadow(self.monitor, proposal.candidate, proposal.figures)
        self.monitor.measures_everything = self._shows_features or self.shadow is not None
        self.set_fault("model", proposal.fault)
        self.details["model"] = proposal.details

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
            return self._reporter.online(health, dict(self.details), self._is_recording)

    def publish_status(self) -> None:
        if self._delivery:
            self._delivery.request_status()

    def close(self) -> list[BedMessage]:
        """Store the state, flush to a live broker, and return the last events, if any."""
        if self._closed:
            return []
        self._closed = True
        last = self.push(None)
        if self._keeps_state:
            self._outbox.commit((), self._state.due(everything=True))
        if self._delivery:
            self._delivery.close()
        if self._archive is not None:
            self._archive.close()
        self._outbox.close()
        return last

    def __enter__(self) -> "Bed":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connect(self, config: Config) -> None:
        from dolor.device.mqtt import delivery  # a bed without a broker needs no paho

        was_failing = any(a.cause == "delivery" and a.active for a in self.alarms)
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

    def _obey(self, command: NurseCommand) -> None:
        try:
            with self._lock:
                self.inbox.check(command, self._state.log)
                stay, events = self.monitor.stay, self._carry_out(command)
                self._state.note(command, self.monitor.stay != stay)
                self._commit(events)
        except InputError as refusal:
            self.inbox.refuse(command, str(refusal))
            return
        if self.monitor.stay != stay:
            self._outbox.wipe_damaged()
        if self._archive is not None:
            self._archive.note(command)
            if isinstance(command, SetRecording) and not command.on:  # now that it is stored
                self._archive.delete_stays(self._state.withdrawn)
        if self.shadow is not None:
            self.shadow.obey(command)
        self.inbox.accept(command)

    def _carry_out(self, command: NurseCommand) -> list[Alarm]:
        if not isinstance(command, SetRecording):
            return self.monitor.obey(command)
        if command.on:  # only a withdrawal may name an earlier stay
            self.monitor.check_stay(command)
        if self._archive is None:
            raise InputError("this bed keeps no features: its settings have no [record] table")
        stay = self.monitor.stay if command.stay is None else command.stay
        self._state.set_consent(stay, command.on)
        return []

    def _follow_faults(self) -> None:
        reasons = self._faults.copy()
        if loss := self._outbox.take_loss():
            with self._lock:
                self._commit(self.monitor.report("storage", loss), everything=True)
        reasons["storage"] = self._outbox.fault
        reasons["recording"] = self._archive.fault if self._archive and self._is_recording else None
        reasons["delivery"] = self._delivery.failure if self._delivery else None
        faults = {cause: reason for cause, reason in reasons.items() if reason}
        if faults != self._followed_faults:
            self._followed_faults = faults
            with self._lock:
                events = self.monitor.set_faults(faults)
                self._commit(events)
            for event in events:
                if event.active:
                    log.error("%s: %s", event.cause, event.reason)
                else:
                    log.info("%s: the fault has ended", event.cause)

    def _commit(self, outputs: Sequence[Output], everything: bool = False) -> None:
        """Store the events with the state that they leave, and then send them."""
        if self._is_silent:  # nobody will answer them, and they must not pile up
            for alarm in list(self.monitor.alarm_state.alarms):
                if alarm.kind == "pain" and not alarm.acknowledged:
                    self.monitor.obey(Acknowledge(id=alarm.id, by="silent study"))
        messages = self._reporter.messages(outputs)
        self._unreturned += messages
        alerts = [message for message in messages if isinstance(message, AlertMessage)]
        state = self._state.due(everything) if self._keeps_state else {}
        if state or self._outbox.fault or (alerts and (self._keeps_state or self._delivery)):
            self._outbox.commit(alerts, state)
        if self._delivery:
            if alerts:
                self._delivery.send_alerts()
            if (summary := self._reporter.summary()) != self._summary:
                self._summary = summary
                self._delivery.request_status()

    def _answer(self, command: NurseCommand | None, refusal: str | None) -> None:
        if self.link:
            self.link.publish(topics.REPLY, encode(self._reporter.reply(command, refusal)), qos=1)

    def _confirm(self, receipt: Received) -> None:
        if self._delivery:
            self._delivery.receive(receipt)
