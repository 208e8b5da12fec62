"""The service's side of Lab Streaming Layer. The streams themselves are read in `lsl_child`."""

import importlib.util
import math
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from dolor.config import SensorSettings
from dolor.core.errors import InputError
from dolor.core.faults import Fault
from dolor.core.records import SIGNALS, Sensor, SensorFault, Signal
from dolor.device.hardware import wire
from dolor.device.hardware.child import Child, ChildDriver
from dolor.device.hardware.driver import RateMeter
from dolor.device.hardware.stream_grid import StreamGrid


def streams_child(settings: SensorSettings, origin_s: float) -> Child:
    if importlib.util.find_spec("pylsl") is None:
        raise InputError("kind = \"lsl\" needs pylsl: in dolor's folder, run pip install '.[lsl]'")
    return Child("dolor.device.hardware.lsl_child", {"sensors": settings}, origin_s)


@dataclass(slots=True)
class _Source:
    stream: str
    nominal_hz: float
    grid: StreamGrid
    rate: RateMeter = field(default_factory=RateMeter)


class Streams(ChildDriver):
    """Until the streams have said which signals there are, all three count as awaited."""

    def __init__(self, child: Child) -> None:
        super().__init__(SIGNALS, child)
        self._sources: dict[Sensor, _Source] = {}

    @property
    def complete_s(self) -> float:
        working = (s for signal, s in self._sources.items() if self.reasons.get(signal, "") is None)
        return min((source.grid.complete_s for source in working), default=math.inf)

    def _collect(self, now_s: float) -> None:
        for source in self._sources.values():
            source.rate.add(now_s, 0)
        for kind, payload in self._child.receive(now_s):
            if kind == wire.NOTE:
                self._take_note(now_s, msgspec.json.decode(payload))
                continue
            signal, rows = SIGNALS[payload[0]], np.frombuffer(payload[1:]).reshape(-1, 2)
            self._child.trust()
            self._sources[signal].rate.add(float(rows[-1, 0]), len(rows))
            if blocks := self._sources[signal].grid.push(rows):
                self._report(now_s, signal, None)
                self._ready += blocks

    def _take_note(self, now_s: float, note: dict[str, Any]) -> None:
        if "opened" in note:
            self._open(note["signal"], note["opened"], note["rate_hz"])
            return
        ended = dict.fromkeys(self.reasons, note["trouble"]) if "trouble" in note else None
        troubles = ended or note["troubles"]
        for signal in SIGNALS:
            if signal in troubles:
                self._report(now_s, signal, Fault.SENSOR_SILENT, f"LSL: {troubles[signal]}")
            elif signal in self.reasons and signal not in self._sources:
                del self.reasons[signal]  # no stream has it
                self._ready.append(SensorFault(now_s, signal, None))

    def _open(self, signal: Signal, stream: str, rate_hz: float) -> None:
        before = self._sources.get(signal)
        self._sources[signal] = _Source(stream, rate_hz, StreamGrid(signal, rate_hz))
        if before is not None:
            self._sources[signal].grid.complete_s = before.grid.complete_s
            self._sources[signal].grid.missing_s = before.grid.missing_s

    def _figures(self, sensor: Sensor) -> dict[str, Any]:
        figures = {"source": "lsl", "restarts": self._restarts}
        if source := self._sources.get(sensor):
            figures.update(
                stream=source.stream,
                rate_hz=source.rate.per_s,
                target_hz=source.nominal_hz,
                missing_s=round(source.grid.missing_s, 2),
            )
        return figures
