"""The service's health, told to systemd, the status, the metrics and the pins at the bed."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dolor.config import Config
from dolor.core.commands import Acknowledge
from dolor.core.errors import InputError
from dolor.core.records import HOP_S
from dolor.device.bed import Bed
from dolor.device.feed import Feed
from dolor.device.hardware import host
from dolor.device.hardware.gpio import PinError
from dolor.device.hardware.pins import AlarmLight, AnswerButton, Relay
from dolor.device.process import notify_systemd
from dolor.protocol.expiry import expiry_of
from dolor.protocol.messages import AssessmentMessage, BedMessage, encode

if TYPE_CHECKING:
    from dolor.device.metrics import Metrics

RELEASE_MEMORY_EVERY_S = 60


class Health:
    def __init__(self, config: Config, bed: Bed, feed: Feed) -> None:
        self._settings = settings = config.device
        self._bed = bed
        self._feed = feed
        self._metrics: Metrics | None = None
        self._light: AlarmLight | None = None
        self._relay: Relay | None = None
        self._button: AnswerButton | None = None
        self._is_silent = config.study.silent
        self._headline: object = None
        if settings.metrics_port is not None:
            from dolor.device import metrics

            self._metrics = metrics.Metrics(config.bed.id)
            self._metrics.serve(settings)
        if settings.alarm_pin is not None:
            self._light = AlarmLight(settings.gpio_chip, settings.alarm_pin)
        if config.mqtt.cert_file:
            bed.details["certificate_expires"] = expiry_of(config.mqtt.cert_file)
        if (call := config.nurse_call) is not None:
            self._relay = Relay(settings.gpio_chip, call)
            if call.answer_pin is not None:
                self._button = AnswerButton(settings.gpio_chip, call.answer_pin)
        self._call_nurse()
        self._refresh()

    def show(self, messages: list[BedMessage]) -> None:
        """Only an assessment feeds the watchdog: it shows that the whole loop is turning."""
        if self._metrics is not None:
            self._metrics.count(messages)
        self._call_nurse()
        if seen := [message for message in messages if isinstance(message, AssessmentMessage)]:
            self._refresh()
            state = f"{seen[-1].state} {seen[-1].reason or ''}"
            notify_systemd(f"WATCHDOG=1\nSTATUS={state}; working: {' '.join(self._working())}")
            self._guard_memory(seen[-1].time)

    def close(self) -> None:
        for pin in filter(None, (self._light, self._relay, self._button)):
            pin.close()

    def _unanswered(self) -> list[str]:
        waiting = (a for a in self._bed.alarms if not (a.acknowledged or a.paused))
        return [] if self._is_silent else [alarm.id for alarm in waiting if alarm.kind == "pain"]

    def _call_nurse(self) -> None:
        if self._relay is not None:
            with self._as_fault("nurse call", "the nurse-call relay"):
                self._relay.call(bool(self._unanswered()))

    def _read_button(self, button: AnswerButton) -> None:
        with self._as_fault("answer button", "the answer button"):
            for alarm_id in self._unanswered() if button.was_pressed() else ():
                self._bed.inbox.put(encode(Acknowledge(id=alarm_id, by="button at the bed")))

    @contextlib.contextmanager
    def _as_fault(self, cause: str, part: str) -> Iterator[None]:
        try:
            yield
            self._bed.set_fault(cause, None)
        except PinError as error:
            self._bed.set_fault(cause, f"{part} does not work: {error}")

    def _working(self) -> list[str]:
        """An upgrade is undone if one of these stops working."""
        sensors, link = self._bed.details["sensors"], self._bed.link
        names = [name for name, details in sensors.items() if not details["fault"]]
        return names + ["broker"] * bool(link and link.connected)

    def _refresh(self) -> None:
        bed, sensors = self._bed, self._feed.details()
        bed.details["sensors"] = sensors
        if self._light is not None:
            with self._as_fault("alarm light", "the light at the bed"):
                self._light.show(bed.delivery_failing)
        if self._button is not None:
            self._read_button(self._button)
        if self._metrics is not None:
            self._metrics.show(sensors, bed.outbox_size, bed.delivery_failing)
        headline = (
            [(d["fault"], d["warning"]) for d in sensors.values()],
            self._feed.governor.reason,
        )
        if headline != self._headline:  # the figures can wait for the next heartbeat
            self._headline = headline
            bed.publish_status()

    def _guard_memory(self, time_s: float) -> None:
        """Stand in for MemoryMax, which does nothing on a Pi until its first reboot."""
        if time_s % RELEASE_MEMORY_EVERY_S < HOP_S:
            host.release_free_memory()
        used_mib, limit_mib = host.resident_mib() or 0, self._settings.max_memory_mib
        if used_mib > limit_mib:
            raise InputError(
                f"stopping: {used_mib:.0f} MiB in use, over max_memory_mib = {limit_mib}"
            )
