"""The service's side of the biosensors. The sampling itself runs in `ads1x15` or `pico`."""

import math
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from dolor.config import EcgSettings, FrontEndSettings, SensorSettings
from dolor.core.faults import Fault
from dolor.core.records import Floats, Sensor, Signal
from dolor.device.hardware import frontends, wire
from dolor.device.hardware.child import Child, ChildDriver
from dolor.device.hardware.driver import RateMeter
from dolor.device.hardware.gpio import InputPin, PinError
from dolor.device.hardware.resample import RATE_HZ, Resampler

MIN_EDA_READS_PER_S = 128  # any slower, and mains hum would alias into the skin's own band
SETTLE_S = 2.0  # an amplifier that has been at its rail takes time to come back


def sampler_child(settings: SensorSettings, origin_s: float) -> Child:
    if settings.kind == "pico":
        spec = {"port": settings.port, "inputs": [table.input for table in settings.wired.values()]}
        return Child("dolor.device.hardware.pico", spec, origin_s)
    return Child("dolor.device.hardware.ads1x15", converters_spec(settings), origin_s)


def converters_spec(settings: SensorSettings) -> dict[str, Any]:
    """Each chip is read in one round out of its stride."""
    rates_hz = {signal: _reads_per_s(settings, signal) for signal in settings.wired}
    rounds_per_s = max(rates_hz.values())
    wiring = [
        (table.address, table.input, round(rounds_per_s / rates_hz[signal]), signal == "eda")
        for signal, table in settings.wired.items()
    ]
    return {
        "kind": settings.kind,
        "bus": settings.i2c_bus,
        "reads_per_s": rounds_per_s,
        "wiring": wiring,
    }


def _reads_per_s(settings: SensorSettings, signal: Signal) -> float:
    if settings.kind == "pico":
        return RATE_HZ
    return settings.reads_per_s / (
        settings.reads_per_s // MIN_EDA_READS_PER_S if signal == "eda" else 1
    )


@dataclass(slots=True)
class _Channel:
    signal: Signal
    front_end: FrontEndSettings
    resampler: Resampler
    pins: list[InputPin]
    rate: RateMeter = field(default_factory=RateMeter)
    volts: float | None = None
    settled_s: float = 0.0


class Sensors(ChildDriver):
    def __init__(self, settings: SensorSettings, child: Child, gpio_chip: str | None) -> None:
        super().__init__(settings.wired, child)
        self._settings = settings
        self._counts: dict[str, int] = {}
        self._channels = []
        for signal, table in settings.wired.items():
            pins = table.lead_off_pins if isinstance(table, EcgSettings) else ()
            lines = [InputPin(gpio_chip, pin) for pin in pins]
            self._channels.append(_Channel(signal, table, Resampler(signal), lines))

    @property
    def complete_s(self) -> float:
        working = (c for c in self._channels if self.reasons[c.signal] is None)
        return min((channel.resampler.complete_s for channel in working), default=math.inf)

    def close(self) -> None:
        super().close()
        for channel in self._channels:
            for pin in channel.pins:
                pin.close()

    def _collect(self, now_s: float) -> None:
        for channel in self._channels:
            channel.rate.add(now_s, 0)
        for kind, payload in self._child.receive(now_s):
            if kind == wire.NOTE:
                self._take_note(now_s, msgspec.json.decode(payload))
            elif len(payload) > 1:
                times_s, volts = np.frombuffer(payload[1:]).reshape(-1, 2).T
                self._take_readings(self._channels[payload[0]], times_s, volts)

    def _take_note(self, now_s: float, note: dict[str, Any]) -> None:
        self._counts.update(note.get("counts", {}))
        if "trouble" in note:
            named = [self._channels[note["channel"]]] if "channel" in note else self._channels
            for channel in named:
                channel.volts = None
                cause = f"{self._place(channel)}: {note['trouble']}"
                self._report(now_s, channel.signal, Fault.SENSOR_SILENT, cause)

    def _take_readings(self, channel: _Channel, times_s: Floats, volts: Floats) -> None:
        end_s, supply_v = float(times_s[-1]), self._settings.supply_v
        self._child.trust()
        channel.rate.add(end_s, len(volts))
        channel.volts = round(float(volts.mean()), 3)
        high_pins = self._count_high_pins(channel)
        if high_pins or frontends.is_loose(channel.front_end, supply_v, volts):
            channel.settled_s = end_s + SETTLE_S
            sign = "a lead-off pin is high" if high_pins else "the output is out of range"
            self._report(end_s, channel.signal, Fault.LEAD_OFF, f"{self._place(channel)}: {sign}")
        values = frontends.to_units(channel.front_end, supply_v, volts)
        if end_s < channel.settled_s:
            values.fill(np.nan)
        else:
            self._report(end_s, channel.signal, None)
        if block := channel.resampler.push(times_s, values):
            self._ready.append(block)

    def _count_high_pins(self, channel: _Channel) -> int:
        """A pin that cannot be read costs no signal: a loose lead also rails the output."""
        count, warning = 0, None
        for pin in channel.pins:
            try:
                count += pin.was_high()
            except PinError as error:
                warning = f"lead_off_pins: {error}"
        self._warn(channel.signal, warning)
        return count

    def _place(self, channel: _Channel) -> str:
        if self._settings.kind == "pico":
            return f"Pico on {self._settings.port}, GP{26 + channel.front_end.input}"
        return f"I2C bus {self._settings.i2c_bus}, address {channel.front_end.address:#x}"

    def _figures(self, sensor: Sensor) -> dict[str, Any]:
        channel = next(channel for channel in self._channels if channel.signal == sensor)
        return {
            "source": self._settings.kind,
            "rate_hz": channel.rate.per_s,
            "target_hz": min(RATE_HZ, _reads_per_s(self._settings, channel.signal)),
            "volts": channel.volts,
            "missing_s": round(channel.resampler.missing_s, 2),
            "restarts": self._restarts,
            **self._counts,
        }
