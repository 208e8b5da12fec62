"""The process that finds Lab Streaming Layer streams and reads them. No call here waits."""

import contextlib
import time
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import pylsl
from pylsl.util import LostError
from pylsl.util import TimeoutError as NotYetError

from dolor.config import SensorSettings
from dolor.core.records import SIGNALS, Floats, Signal
from dolor.device.hardware import wire
from dolor.device.hardware.lsl_choice import Choice, Stream, absence, choose
from dolor.replay.readers.columns import MAX_SKIN_US, Column

LOOK_AROUND_S = 2.0  # for every stream to answer, before any is taken to be the only one
SILENT_AFTER_S = 3.0
BUFFER_S = 4
USUAL_DELAY_S = 0.1
MAX_CLOCK_ERROR_S = 2.0  # stamps that begin further off are on a clock of the source's own
MAX_LEAD_S = 0.5


class Inlet:
    """One stream. It subscribes only when it is first read."""

    def __init__(self, found: pylsl.StreamInfo, now_s: float) -> None:
        names = found.name(), found.type(), found.source_id(), found.hostname()
        self.stream = Stream(*names, found.nominal_srate())
        self.fresh_s = now_s
        self._found = found
        self._inlet: pylsl.StreamInlet | None = None
        self._values: Floats | None = None
        self._shift_s: float | None = None

    def describe(self) -> None:
        """Ask for the stream's channels, and note them once they have come."""
        self._inlet = self._inlet or pylsl.StreamInlet(self._found, BUFFER_S, recover=False)
        with contextlib.suppress(NotYetError):
            info = self._inlet.info(0)
            node, channels = info.desc().child("channels").child("channel"), []
            for _ in range(info.channel_count()):
                label, kind, unit = map(node.child_value, ("label", "type", "unit"))
                channels.append((label, kind, unit))
                node = node.next_sibling()
            self.stream = replace(self.stream, channels=tuple(channels))

    def read(self, now_s: float, origin_s: float) -> tuple[Floats, Floats] | None:
        """Return the new samples' times on the service's timeline, and their channels."""
        assert self._inlet is not None
        try:
            offset_s = self._inlet.time_correction(0) - origin_s
        except NotYetError:
            return None
        if self._values is None:
            shape = round(BUFFER_S * self.stream.rate_hz), len(self.stream.channels)
            self._values = np.empty(shape, self._inlet.value_type)
        _, stamps_s = self._inlet.pull_chunk(0, len(self._values), self._values)
        if not len(stamps_s):
            return None
        times_s = np.array(stamps_s) + offset_s
        age_s = now_s - times_s[-1]
        if self._shift_s is None:
            self._shift_s = age_s if age_s > MAX_CLOCK_ERROR_S else 0.0
        if age_s - self._shift_s < -MAX_LEAD_S:
            self._shift_s = age_s
        self.fresh_s = max(self.fresh_s, times_s[-1] + self._shift_s)
        return times_s + self._shift_s, self._values[: len(times_s)]


class LslReader:
    def __init__(self, settings: SensorSettings, origin_s: float) -> None:
        self._settings = settings
        self._origin_s = origin_s  # of the service's timeline, by LSL's clock
        self._resolver = pylsl.ContinuousResolver(forget_after=SILENT_AFTER_S)
        self._inlets: dict[str, Inlet] = {}
        self._sources: dict[Signal, tuple[Inlet, Column]] = {}
        self._hosts: dict[Signal, str] = {}
        self._troubles: dict[Signal, str] = {}  # of the signals that have had a source
        self._offered: list[Stream] | None = None
        self._choices: dict[Signal, Choice | str] = {}
        self._absence: str | None = "not looked for"  # until everything has been seen once

    def look(self, now_s: float) -> None:
        found = [
            info for info in self._resolver.results() if info.channel_format() != pylsl.cf_string
        ]
        in_use = [inlet for inlet, _ in self._sources.values()]
        inlets = {uid: inlet for uid, inlet in self._inlets.items() if inlet in in_use}
        for info in found:
            inlet = inlets[info.uid()] = self._inlets.get(info.uid()) or Inlet(info, now_s)
            if not inlet.stream.channels and inlet.stream.is_wanted(self._settings):
                try:
                    inlet.describe()
                except LostError:
                    del inlets[info.uid()]
        self._inlets = inlets

    def connect(self, now_s: float) -> list[wire.Message]:
        """Give each signal that lacks one a source, and say what keeps the rest from having one."""
        offered = [inlet.stream for inlet in self._inlets.values()]
        if offered != self._offered:
            self._offered, self._choices = offered, choose(offered, self._settings)
            self._absence = self._absence and absence(offered, self._settings)
        unknown = [
            signal
            for signal in SIGNALS
            if self._absence and signal not in self._choices | self._hosts
        ]
        messages, troubles = [], dict.fromkeys(unknown, self._absence) | self._troubles
        for signal, choice in self._choices.items():
            if signal in self._sources:
                continue
            if isinstance(choice, str):
                troubles[signal] = choice
            elif self._hosts.setdefault(signal, choice[0].host) != choice[0].host:
                troubles[signal] = f"{choice[0]} may be another patient's: restart to use it"
            else:
                inlet = next(i for i in self._inlets.values() if i.stream == choice[0])
                inlet.fresh_s, self._sources[signal] = now_s, (inlet, choice[1])
                messages.append(
                    wire.note(signal=signal, opened=str(inlet.stream), rate_hz=choice[0].rate_hz)
                )
        return [*messages, wire.note(troubles=troubles)]

    def read(self, now_s: float) -> list[wire.Message]:
        messages = []
        for inlet in {inlet for inlet, _ in self._sources.values()}:
            try:
                chunk = inlet.read(now_s, self._origin_s)
            except LostError:
                self._drop(inlet, "the stream was lost")
                continue
            if now_s - inlet.fresh_s > SILENT_AFTER_S:
                self._drop(inlet, "no fresh samples")
            elif chunk is not None:
                messages += self._convert(inlet, *chunk)
        return messages

    def _convert(self, inlet: Inlet, times_s: Floats, channels: Floats) -> list[wire.Message]:
        messages = []
        for signal, (source, column) in self._sources.items():
            if source is not inlet:
                continue
            values = column.convert(channels[:, column.index].astype(float))
            if signal == "eda" and not column.has_unit and np.median(values) > MAX_SKIN_US:
                self._troubles[signal] = f"{inlet.stream}: not in microsiemens: set `units`"
            else:
                self._troubles.pop(signal, None)
                rows = np.column_stack([times_s, values])
                messages.append(wire.samples(SIGNALS.index(signal), rows))
        return messages

    def _drop(self, inlet: Inlet, trouble: str) -> None:
        for signal in [s for s, (source, _) in self._sources.items() if source is inlet]:
            del self._sources[signal]
            self._troubles[signal] = f"{inlet.stream}: {trouble}"
        self._inlets = {uid: other for uid, other in self._inlets.items() if other is not inlet}


def receive(parent: wire.Parent, spec: dict[str, Any]) -> None:
    origin_s = max(pylsl.local_clock() - parent.now_s() for _ in range(5))  # the least disturbed
    reader = LslReader(msgspec.convert(spec["sensors"], SensorSettings), origin_s)
    settled_s = parent.now_s() + LOOK_AROUND_S
    while True:
        now_s = parent.now_s()
        time.sleep(wire.next_batch_s(now_s - USUAL_DELAY_S) + USUAL_DELAY_S - now_s)
        now_s = parent.now_s()
        reader.look(now_s)
        if now_s >= settled_s:
            parent.send(*reader.read(now_s), *reader.connect(now_s))


if __name__ == "__main__":
    wire.serve(receive)
