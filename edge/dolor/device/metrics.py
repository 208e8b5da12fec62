"""Prometheus metrics. They carry the bed's id and nothing that names a patient."""

from collections.abc import Iterable
from typing import Any, get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    start_http_server,
)

from dolor.config import DeviceSettings
from dolor.core.errors import InputError
from dolor.core.records import HOP_S, Sensor, State
from dolor.protocol.messages import AlertKind, AlertMessage, AssessmentMessage, Priority

ACKNOWLEDGE_BUCKETS_S = (10, 30, 60, 120, 300, 600, 1800)
_FIGURES = {
    "rate_hz": ("dolor_sensor_rate_hertz", "Frames or readings achieved each second."),
    "target_hz": ("dolor_sensor_target_rate_hertz", "Frames or readings asked for each second."),
}
_TOTALS = {
    "dropped_frames": ("dolor_dropped_frames", "Frames that came too late to use."),
    "missing_s": ("dolor_sensor_missing_seconds", "Gaps between readings."),
    "restarts": ("dolor_sensor_restarts", "Times that the driver's process was replaced."),
}


class Metrics:
    def __init__(self, bed_id: str) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

        def make(kind: Any, name: str, meaning: str, *labels: str, **more: Any) -> Any:
            return kind(name, meaning, labels, registry=self.registry, **more)

        make(Gauge, "dolor_bed_info", "The bed.", "bed").labels(bed_id).set(1)
        self._state = make(Gauge, "dolor_state", "1 for the present state.", "state")
        self._alarms = make(
            Counter, "dolor_alarms", "Alarms raised or escalated.", "kind", "priority"
        )
        self._unassessable = make(
            Counter, "dolor_unassessable_seconds", "Time in cannot_assess.", "reason"
        )
        self._sensor_up = make(Gauge, "dolor_sensor_up", "1 while it is usable.", "sensor")
        self._outbox = make(Gauge, "dolor_outbox_messages", "Alert events without a receipt.")
        self._failing = make(Gauge, "dolor_delivery_failing", "1 while receipts are overdue.")
        self._acknowledged = make(
            Histogram,
            "dolor_alarm_ack_seconds",
            "From an alarm to its acknowledgement.",
            buckets=ACKNOWLEDGE_BUCKETS_S,
        )
        self._model = make(Gauge, "dolor_model_info", "The model in use.", "version")
        self._figures = {key: make(Gauge, *named, "sensor") for key, named in _FIGURES.items()}
        self._totals = {key: make(Counter, *named, "sensor") for key, named in _TOTALS.items()}
        self._counted: dict[tuple[str, str], float] = {}
        self._model_label = ""
        for kind in get_args(AlertKind):
            for priority in get_args(Priority):
                self._alarms.labels(kind, priority)

    def serve(self, settings: DeviceSettings) -> None:
        try:
            start_http_server(
                settings.metrics_port or 0, settings.metrics_host, registry=self.registry
            )
        except OSError as error:
            place = f"{settings.metrics_host}:{settings.metrics_port}"
            raise InputError(f"{place}: cannot serve metrics: {error.strerror}") from None

    def count(self, messages: Iterable[object]) -> None:
        for message in messages:
            if isinstance(message, AssessmentMessage):
                self._count_assessment(message)
            elif isinstance(message, AlertMessage):
                if message.event in ("raised", "escalated"):
                    self._alarms.labels(message.kind, message.priority).inc()
                elif message.event == "acknowledged":
                    self._acknowledged.observe(message.age_s)

    def show(self, sensors: dict[Sensor, dict[str, Any]], outbox: int, failing: bool) -> None:
        self._outbox.set(outbox)
        self._failing.set(failing)
        for sensor, details in sensors.items():
            for key in self._figures.keys() & details.keys():
                self._figures[key].labels(sensor).set(details[key])
            for key in self._totals.keys() & details.keys():
                before = self._counted.get((key, sensor), 0)
                self._totals[key].labels(sensor).inc(details[key] - before)
                self._counted[key, sensor] = details[key]

    def _count_assessment(self, assessment: AssessmentMessage) -> None:
        for state in get_args(State):
            self._state.labels(state).set(state == assessment.state)
        if assessment.state == "cannot_assess":
            self._unassessable.labels(assessment.reason).inc(HOP_S)
        for sensor, status in assessment.sensors.items():
            self._sensor_up.labels(sensor).set(status == "ok")
        if assessment.model != self._model_label:
            self._model_label = assessment.model
            self._model.clear()
            self._model.labels(assessment.model).set(1)
