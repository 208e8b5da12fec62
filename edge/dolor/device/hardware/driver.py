"""What the service asks of every source of samples."""

import logging
import math
import socket
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from dolor.core.faults import Fault
from dolor.core.records import Sample, Sensor, SensorFault

RATE_WINDOW_S = 3.0

log = logging.getLogger(__name__)


class RateMeter:
    def __init__(self) -> None:
        self._count = 0
        self._since_s: float | None = None
        self.per_s = 0.0

    def add(self, now_s: float, count: int) -> None:
        if self._since_s is None:
            self._since_s = now_s if count else None
            return
        self._count += count
        if count and now_s - self._since_s >= RATE_WINDOW_S:
            self.per_s = round(self._count / (now_s - self._since_s), 1)
            self._count, self._since_s = 0, now_s
        elif now_s - self._since_s > 2 * RATE_WINDOW_S:
            self._count, self._since_s, self.per_s = 0, None, 0.0


class Driver(ABC):
    """Never blocks and never raises for a sensor's failure, which becomes a `SensorFault`."""

    def __init__(self, sensors: Iterable[Sensor]) -> None:
        self.reasons: dict[Sensor, str | None] = dict.fromkeys(sensors, Fault.WARMING_UP)
        self.causes: dict[Sensor, str] = {}  # for the installer, where a reason is for the nurse
        self.warnings: dict[Sensor, str | None] = {}  # what is wrong with a sensor that still works
        self.frames_per_s = math.inf  # the most that the service wants
        self.dropped_frames = 0
        self._ready: list[Sample] = [SensorFault(0, s, Fault.WARMING_UP) for s in self.reasons]

    def poll(self, now_s: float) -> list[Sample]:
        self._collect(now_s)
        ready, self._ready = self._ready, []
        return ready

    def ask_for_more(self) -> None:  # noqa: B027 - most send without being asked
        """Called when all that was handed over has been dealt with."""

    @property
    def socket(self) -> socket.socket | None:
        """Readable when it is worth polling."""
        return None

    @property
    def due_s(self) -> float:
        """When it is next worth polling, whatever the socket says."""
        return math.inf

    @property
    def complete_s(self) -> float:
        """The time up to which every working sensor has been handed over."""
        return math.inf

    def details(self) -> dict[Sensor, dict[str, Any]]:
        return {
            sensor: {
                **self._figures(sensor),
                "fault": reason,
                "cause": self.causes.get(sensor),
                "warning": self.warnings.get(sensor),
            }
            for sensor, reason in self.reasons.items()
        }

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _collect(self, now_s: float) -> None:
        """Add what is new to `_ready`."""

    @abstractmethod
    def _figures(self, sensor: Sensor) -> dict[str, Any]:
        """Return the sensor's `source`, and its rates and counts."""

    def _warn(self, sensor: Sensor, warning: str | None) -> None:
        if warning not in (None, self.warnings.get(sensor)):
            log.warning("%s: %s", sensor, warning)
        self.warnings[sensor] = warning

    def _report(self, now_s: float, sensor: Sensor, reason: str | None, cause: str = "") -> None:
        before = self.reasons.get(sensor)
        self.reasons[sensor] = reason
        if reason is None:
            self.causes.pop(sensor, None)
        else:
            self.causes[sensor] = cause
        if reason != before:
            self._ready.append(SensorFault(now_s, sensor, reason))
            if reason is not None:
                log.warning("%s: %s (%s)", sensor, reason, cause)
            elif before != Fault.WARMING_UP:
                log.info("%s: working again", sensor)
