"""`dolor run`: samples to the bed, and the bed's health to systemd, the status and the light."""

import contextlib
import logging
from typing import TYPE_CHECKING

import numpy as np

from dolor.config import Config
from dolor.core.errors import InputError
from dolor.core.records import HOP_S, Assessment, Frame
from dolor.device.bed import Bed
from dolor.device.feed import Feed, is_stand_in
from dolor.device.hardware import host
from dolor.device.hardware.gpio import AlarmLight, PinError
from dolor.device.process import notify_systemd
from dolor.device.updates import ModelManager

if TYPE_CHECKING:
    from dolor.device.metrics import Metrics

LIGHT_FAULT = "alarm light"
RELEASE_MEMORY_EVERY_S = 60

log = logging.getLogger(__name__)


class Monitor(contextlib.ExitStack):
    def __init__(self, config: Config, feed: Feed) -> None:
        super().__init__()
        self._settings = config.device
        self._feed = feed
        self._metrics: Metrics | None = None
        self._light: AlarmLight | None = None
        self._headline: object = None
        with contextlib.ExitStack() as stack:
            self._open(config, stack)
            self.push(stack.pop_all())

    def _open(self, config: Config, stack: contextlib.ExitStack) -> None:
        if self._settings.metrics_port is not None:
            from dolor.device.metrics import Metrics

            self._metrics = Metrics(config.bed.id)
            self._metrics.serve(self._settings)
        if self._settings.alarm_pin is not None:
            self._light = AlarmLight(self._settings.gpio_chip, self._settings.alarm_pin)
            stack.callback(self._light.close)
        state_dir = self._settings.state_path
        self.models = ModelManager(config, state_dir)
        stack.callback(self.models.close)
        bundle = self.models.active_bundle()
        self.bed = Bed(config, bundle, state_dir, connect=True, simulated=is_stand_in(config))
        stack.callback(self.bed.close)
        if config.camera is not None:
            self._load_vision()
        self.models.attach(self.bed)
        self._show_health()
        log.info("monitoring %s as %s", config.bed.id, config.bed.profile)

    def _load_vision(self) -> None:
        """Meet a broken runtime now, and not on the day that a camera first gives a picture."""
        self.bed.pipeline.push(Frame(0.0, np.zeros((240, 320), np.uint8)))
        self.bed.pipeline.extractor.forget_face()

    def run(self) -> None:
        """Monitor until the feed stops."""
        notify_systemd("READY=1")
        assessed: Assessment | None = None
        for sample in self._feed:
            messages = self.models.push(sample)
            if messages and self._metrics is not None:
                self._metrics.count(messages)
            if (latest := self.bed.last_assessment) is not None and latest is not assessed:
                assessed = latest
                notify_systemd(f"WATCHDOG=1\nSTATUS={latest.state} {latest.reason or ''}")
                self._show_health()
                self._guard_memory(latest.time_s)
        notify_systemd("STOPPING=1")

    def _show_health(self) -> None:
        sensors, failing = self._feed.details(), self.bed.delivery_failing
        self.bed.status_extra["sensors"] = sensors
        if self._light is not None:
            try:
                self._light.show(failing)
                self.bed.set_fault(LIGHT_FAULT, None)
            except PinError as error:
                self.bed.set_fault(LIGHT_FAULT, f"the light at the bed does not work: {error}")
        if self._metrics is not None:
            self._metrics.show(sensors, self.bed.outbox_size, failing)
        headline = [details["fault"] for details in sensors.values()], self._feed.governor.reason
        if headline != self._headline:  # the figures can wait for the next heartbeat
            self._headline = headline
            self.bed.publish_status()

    def _guard_memory(self, time_s: float) -> None:
        """Stand in for MemoryMax, which does nothing on a stock Pi OS."""
        if time_s % RELEASE_MEMORY_EVERY_S < HOP_S:
            host.release_free_memory()
        used_mib, limit_mib = host.resident_mib() or 0, self._settings.max_memory_mib
        if used_mib > limit_mib:
            raise InputError(
                f"stopping: {used_mib:.0f} MiB in use, over max_memory_mib = {limit_mib}"
            )
