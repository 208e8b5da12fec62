"""Which column holds which signal, and in what unit."""

import heapq
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path

import numpy as np

from dolor.core.errors import InputError
from dolor.core.records import SIGNALS, Floats, Signal, SignalBlock
from dolor.replay.readers import track
from dolor.replay.readers.options import NO_COLUMN, ReadOptions
from dolor.replay.readers.track import NoSignalError, Reader, Timed, Track, log

MAX_SKIN_US = 100  # the top of any skin conductance amplifier's range
_NAMES: dict[Signal, re.Pattern[str]] = {
    "eda": re.compile(
        r"\b(eda|gsr|edr|electrodermal|conductance|skin resistance|galvanic)\d*[cd]?\b"
        r"|^(sc|scl|scr|skinconductance|resistance)$"
    ),
    "ecg": re.compile(
        r"\b(ecg|ekg|electrocardiogram)\d*[cd]?\b|^cardiac$"
        r"|^(lead ?|ml)?(i{1,3}|v[1-6]|av[rlf]|mcl[1-6])$"
    ),
    "emg": re.compile(r"\b(s?emg|electromyogram|trapezius|corrugator|zygomaticus)\d*[cd]?\b"),
}
# Columns that a recorder or another program works out from a signal, and names after it.
_DERIVED = re.compile(
    r"\b(rate|hr|bpm|rr|ibi|resp|peaks?|quality|phasic|tonic|onsets?|offsets?|amplitude|envelope"
    r"|rms|status|range|events?|labels?|markers?|time|timestamps?|(leads?)?off|loff|lo|contact"
    r"|flags?|valid|impedance|gain|arti?e?facts?|saturated|index|counter)\d*\b"
)
# A wristband's signal is weaker than any beside it, SCR is often the response alone, and
# recorders that write counts or resistance often write the converted signal too.
_NOT_CONDUCTANCE = r"resistance|\b(uncal|adc|counts?|no units)\b"
_LAST_CHOICE = re.compile(rf"\be4\b|^scr$|{_NOT_CONDUCTANCE}")
_TIME = re.compile(
    r"(elapsed |unix |relative |date ?|sample )?(t|time|times|time ?stamps?|seconds?|secs?|elapsed"
    r"|minutes|milli(s|sec|seconds)|micro(s|seconds)|ms|zeit|temps|tiempo)( unix| utc| elapsed)?"
)
_STAMP = re.compile(r"time ?stamp|date ?time")  # among other words, as Shimmer and Polar name it
_TIME_UNITS = {
    **dict.fromkeys(("h", "hour", "hours"), "h"),
    **dict.fromkeys(("min", "mins", "minutes"), "min"),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("ms", "msec", "msecs", "millis", "millisec", "milliseconds"), "ms"),
    **dict.fromkeys(("us", "usec", "micros", "microseconds"), "us"),
    **dict.fromkeys(("ns", "nanoseconds"), "ns"),
}
_PREFIXES = {"": 1.0, "m": 1e-3, "milli": 1e-3, "u": 1e-6, "micro": 1e-6, "n": 1e-9, "nano": 1e-9}
_OHM_PREFIXES = {"": 1.0, "k": 1e3, "kilo": 1e3, "m": 1e6, "mega": 1e6}
_SIEMENS = ("s", "siemen", "siemens", "mho", "mhos")
_MICROSIEMENS = {p + unit: _PREFIXES[p] * 1e6 for p in _PREFIXES for unit in _SIEMENS}
_MILLIVOLTS = {p + unit: _PREFIXES[p] * 1e3 for p in _PREFIXES for unit in ("v", "volt", "volts")}
_OHMS = {p + unit: _OHM_PREFIXES[p] for p in _OHM_PREFIXES for unit in ("ohm", "ohms", "ω")}
_UNITS = {*_MICROSIEMENS, *_MILLIVOLTS, *_OHMS, *_TIME_UNITS}


@dataclass(frozen=True, slots=True)
class Column:
    """A column, and the sum that gives microsiemens or millivolts."""

    signal: Signal
    index: int
    gain: float = 1.0
    offset: float = 0.0
    is_resistance: bool = False
    has_unit: bool = True

    def convert(self, raw: Floats) -> Floats:
        values = raw * self.gain + self.offset  # a resistance is in megohms by now
        return 1 / np.where(values > 0, values, np.nan) if self.is_resistance else values


def _plain(text: str) -> str:
    # A micro sign saved in a Windows code page reaches us as the replacement character.
    return re.sub("[μ\ufffd]", "u", unicodedata.normalize("NFKC", text).lower()).strip()


def _name_and_unit(label: str) -> tuple[str, str]:
    """Split `EDA (µS)`, `eda_us` or `EDA/uS` into `eda` and `us`."""
    words = re.findall(r"[^\W_]+", _plain(label))
    if len(words) > 1 and words[-1] in _UNITS:
        return " ".join(words[:-1]), words[-1]
    return " ".join(words), ""


def signal_of(label: str) -> Signal | None:
    name = _name_and_unit(label)[0]
    if _DERIVED.search(name):
        return None
    return next((signal for signal in SIGNALS if _NAMES[signal].search(name)), None)


def find_time(labels: Sequence[str], cells: Sequence[str] = ()) -> int | None:
    """Prefer a plain name, and then a stated unit. `cells`, a row, may show an unnamed clock."""
    names = [_name_and_unit(re.sub(r"\(.*\)|\[.*\]", "", label))[0] for label in labels]
    found = (
        [index for index, name in enumerate(names) if _TIME.fullmatch(name)]
        or [index for index, name in enumerate(names) if _STAMP.search(name)]
        or [index for index, cell in enumerate(cells[:2]) if re.search(r"\d:\d\d", cell)]
    )
    return min(found, key=lambda index: time_unit_of(labels[index]) is None, default=None)


def time_unit_of(label: str) -> str | None:
    name, unit = _name_and_unit(label)
    return _TIME_UNITS.get(unit or name)


def find_signals(labels: Sequence[str], options: ReadOptions) -> dict[Signal, int]:
    """Take the column that the user named, or else an exact name, or else the first that fits."""
    chosen: dict[Signal, int] = {}
    named = {signal: _plain(name) for signal, name in options.columns.items()}
    for signal in SIGNALS:
        found = [
            (bool(_LAST_CHOICE.search(name := _name_and_unit(label)[0])), name != signal, index)
            for index, label in enumerate(map(_plain, labels))
            if label == named.get(signal)
            or (signal not in named and label not in named.values() and signal_of(label) == signal)
        ]
        if found:
            chosen[signal] = min(found)[-1]
    return chosen


def choose_columns(
    path: Path, labels: Sequence[str], units: Sequence[str], options: ReadOptions
) -> list[Column]:
    if not (found := find_signals(labels, options)):
        raise NoSignalError(
            f"{path}: no eda, ecg or emg among {', '.join(map(repr, labels[:12]))};"
            " name one with --column, as in --column ecg=NAME"
        )
    columns = []
    for signal, index in found.items():
        name, unit = _name_and_unit(labels[index])
        unit = options.units.get(signal) or "".join(units[index : index + 1]) or unit
        if name.startswith("exg channel"):  # OpenBCI
            unit = unit or "uV"
        elif signal == "eda" and re.search(_NOT_CONDUCTANCE, name):
            unit = unit or labels[index]
        columns.append(_column(path, signal, index, unit, signal in options.units))
    return columns


def track_of(path: Path, columns: Sequence[Column], read: Reader) -> Track:
    """Skin conductance that came with no unit must look like microsiemens in its first second."""

    def checked(start_s: float) -> Iterator[Timed]:
        is_unsure = any(column.signal == "eda" and not column.has_unit for column in columns)
        for time_s, block in read(start_s):
            if is_unsure and isinstance(block, SignalBlock) and block.signal == "eda":
                values = block.values[block.values > 0]
                is_unsure, usual = not len(values), np.median(values) if len(values) else 1
                if usual > MAX_SKIN_US or (not (values % 1).any() and len(set(values)) > 1):
                    raise _no_unit(path, "eda", f"values such as {usual:g}, not microsiemens")
                if usual < 1e-4:
                    log.warning("%s: eda is too low for microsiemens; --unit gives its unit", path)
            yield time_s, block

    return Track(path, tuple(column.signal for column in columns), checked)


def open_records(
    path: Path,
    columns: Sequence[Column],
    rates_hz: Sequence[float],
    records: Callable[[], Iterator[tuple[float, Callable[[int], Floats]]]],
    duration_s: float | None,
) -> Track:
    """Open a file whose channels have rates of their own. Each record is its onset, and a way to
    get a channel's values. A channel whose rate is out of range is left out, if another remains."""
    usable = list(columns)
    for column in columns:
        try:
            track.require_usable_rate(path, rates_hz[column.index], f", for {column.signal}")
        except InputError as refusal:
            usable.remove(column)
            if not usable:
                raise
            log.warning("%s, which is left out", refusal)

    def read(start_s: float) -> Iterator[Timed]:
        for onset_s, values in records():
            own = ((c.signal, rates_hz[c.index], c.convert(values(c.index))) for c in usable)
            blocks = (track.blocks_by_second(name, start_s + onset_s, hz, v) for name, hz, v in own)
            yield from heapq.merge(*blocks, key=itemgetter(0))

    return replace(track_of(path, usable, read), duration_s=duration_s)


def _column(path: Path, signal: Signal, index: int, stated: str, by_user: bool) -> Column:
    unit = _plain(stated).strip("()[]'\" ")
    gains = _MICROSIEMENS if signal == "eda" else _MILLIVOLTS
    if unit in gains:
        return Column(signal, index, gains[unit])
    if signal == "eda" and unit in _OHMS:
        return Column(signal, index, _OHMS[unit] / 1e6, is_resistance=True)
    if unit not in ("", "-", "n/a", "cal"):
        if by_user or signal == "eda":
            raise _no_unit(path, signal, repr(stated))
        log.warning("%s: %s in %r is taken as mV; --unit changes that", path, signal, stated)
    return Column(signal, index, has_unit=False)


def _no_unit(path: Path, signal: Signal, seen: str) -> InputError:
    return InputError(
        f"{path}: cannot convert {signal} from {seen}; give its unit, as in --unit {signal}="
        f"{'kOhm' if signal == 'eda' else 'mV'}, or leave it out with --column {signal}={NO_COLUMN}"
    )
