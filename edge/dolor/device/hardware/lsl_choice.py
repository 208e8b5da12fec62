"""Which Lab Streaming Layer stream, and which of its channels, gives each signal."""

import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dolor.config import SensorSettings
from dolor.core.errors import InputError
from dolor.core.records import SIGNALS, Signal
from dolor.replay.readers.columns import Column, choose_columns, find_signals, signal_of
from dolor.replay.readers.options import ReadOptions

RATES_HZ = (3.8, 20_000)
_NOT_A_SIGNAL = re.compile(r"seq|count|index|time|trigger|marker", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Stream:
    """As its outlet describes it. `channels` has the label, type and unit of each, or blanks."""

    name: str
    type: str
    source_id: str
    host: str
    rate_hz: float
    channels: tuple[tuple[str, str, str], ...] = ()

    def __str__(self) -> str:
        return f"{self.name}@{self.host}"

    def answers_to(self, wanted: str) -> bool:
        names = [name for name in (self.name, self.type, self.source_id) if name]
        names += [f"{name}@{self.host}" for name in names]
        return wanted.casefold() in map(str.casefold, names)

    def is_wanted(self, settings: SensorSettings) -> bool:
        """On another machine it could be the next patient's, so there it has to be named."""
        if settings.streams:
            return any(map(self.answers_to, settings.streams))
        return self.host == socket.gethostname()


Choice = tuple[Stream, Column]


def choose(streams: Sequence[Stream], settings: SensorSettings) -> dict[Signal, Choice | str]:
    """Return the source of each signal that is expected, or why it has none."""
    wanted = [stream for stream in streams if stream.is_wanted(settings)]
    choices: dict[Signal, Choice | str] = {}
    for signal in SIGNALS:
        offers = [(s, offer) for s in wanted if (offer := _offer(s, signal, settings)) is not None]
        if len(offers) > 1:
            names = ", ".join(sorted(f"{s} (id {s.source_id or 'none'})" for s, _ in offers))
            choices[signal] = f"{names} all have {signal}: name this patient's in `streams`"
        elif offers:
            stream, offer = offers[0]
            choices[signal] = f"{stream}: {offer}" if isinstance(offer, str) else (stream, offer)
        elif label := settings.channels.given.get(signal):
            choices[signal] = f"no stream has a channel {label!r}"
    return choices


def absence(streams: Sequence[Stream], settings: SensorSettings) -> str | None:
    """Say if a named stream is missing, or every one. Which signals that costs cannot be known."""
    described = [stream for stream in streams if stream.channels]
    absent = [name for name in settings.streams if not any(s.answers_to(name) for s in described)]
    if not absent and choose(streams, settings):
        return None
    trouble = f"no stream {absent[0]!r}" if absent else "no stream of eda, ecg or emg"
    if others := sorted(str(stream) for stream in streams if not stream.is_wanted(settings)):
        trouble += f"; name this patient's in `streams`, out of {', '.join(others[:8])}"
    return trouble


def _offer(stream: Stream, signal: Signal, settings: SensorSettings) -> Column | str | None:
    index = _channel_of(stream, signal, settings.channels.given.get(signal))
    if index is None:
        return None
    if not RATES_HZ[0] <= stream.rate_hz <= RATES_HZ[1]:
        return f"its rate of {stream.rate_hz:g} Hz is outside 4 to {RATES_HZ[1]}"
    label, _, unit = stream.channels[index]
    options = ReadOptions(units=settings.units.given)
    named = label if signal_of(label) == signal else signal  # a label can hold the unit
    try:
        (column,) = choose_columns(Path(), [""] * index + [named], [""] * index + [unit], options)
    except InputError:
        return f"cannot convert {signal} from {options.units.get(signal, unit)!r}: set `units`"
    return column


def _channel_of(stream: Stream, signal: Signal, named: str | None) -> int | None:
    labels = [label for label, _, _ in stream.channels]
    own_signal = signal_of(stream.type) or signal_of(stream.name)
    if named is not None:
        found = [index for index, label in enumerate(labels) if label.lower() == named.lower()]
        if not found and named.isdecimal() and own_signal in (None, signal):
            found = [int(named) - 1] if 1 <= int(named) <= len(labels) else []
        return next(iter(found), None)
    titles = [label if signal_of(label) else kind for label, kind, _ in stream.channels]
    if titled := find_signals(titles, ReadOptions()):
        return titled.get(signal)
    usable = (index for index, label in enumerate(labels) if not _NOT_A_SIGNAL.search(label))
    return next(usable, None) if own_signal == signal else None
