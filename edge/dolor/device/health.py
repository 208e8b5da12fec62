"""The service's health, told to systemd, the status, the metrics and the light at the bed."""

from typing import TYPE_CHECKING

from dolor.config import Config
from dolor.core.errors import InputError
from dolor.core.records import HOP_S
from dolor.device.bed import Bed
from dolor.device.feed import Feed
from dolor.device.hardware import host
from dolor.device.hardware.gpio import AlarmLight, PinError
from dolor.device.process import notify_systemd
from dolor.protocol.expiry import expiry_of
from dolor.protocol.messages import AssessmentMessage, BedMessage

if TYPE_CHECKING:
    from dolor.device.metrics import Metrics

LIGHT_FAULT = "alarm light"
RELEASE_MEMORY_EVERY_S = 60


class Health:
    def __init__(self, config: Config, bed: Bed, feed: Feed) -> None:
        self._settings = settings = config.device
        self._bed = bed
        self._feed = feed
        self._metrics: Metrics | None = None
        self._light: AlarmLight | None = None
        self._headline: object = None
        if settings.metrics_port is not None:
            from dolor.device import metrics

            self._metrics = metrics.Metrics(config.bed.id)
            self._metrics.serve(settings)
        if settings.alarm_pin is not None:
            self._light = AlarmLight(settings.gpio_chip, settings.alarm_pin)
        if config.mqtt.cert_file:
            bed.details["certificate_expires"] = expiry_of(config.mqtt.cert_file)
        self._refresh()

    def show(self, messages: list[BedMessage]) -> None:
        """Only an assessment feeds the watchdog: it shows that the whole loop is turning."""
        if self._metrics is not None:
            self._metrics.count(messages)
        if seen := [message for message in messages if isinstance(message, AssessmentMessage)]:
            self._refresh()
            state = f"{seen[-1].state} {seen[-1].reason or ''}"
            notify_systemd(f"WATCHDOG=1\nSTATUS={state}; working: {' '.join(self._working())}")
            self._guard_memory(seen[-1].time)

    def close(self) -> None:
        if self._light is not None:
            self._light.close()

    def _working(self) -> list[str]:
        """An upgrade is undone if one of these stops working."""
        sensors, link = self._bed.details["sensors"], self._bed.link
        names = [name for name, details in sensors.items() if not details["fault"]]
        return names + ["broker"] * bool(link and link.connected)

    def _refresh(self) -> None:
        bed, sensors = self._bed, self._feed.details()
        bed.details["sensors"] = sensors
        if self._light is not None:
            try:
                self._light.show(bed.delivery_failing)
                bed.set_fault(LIGHT_FAULT, None)
            except PinError as error:
                bed.set_fault(LIGHT_FAULT, f"the light at the bed does not work: {error}")
        if self._metrics is not None:
            self._metrics.show(sensors, bed.outbox_size, bed.delivery_failing)
        headline = [details["fault"] for details in sensors.values()], self._feed.governor.reason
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
