"""Which column holds which signal, and in what unit."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dolor.core.errors import InputError
from dolor.core.records import SIGNALS, Floats, Signal
from dolor.replay.readers.options import ReadOptions
from dolor.replay.readers.track import log, require_usable_rate

_NAMES: dict[Signal, re.Pattern[str]] = {
    "eda": re.compile(
        r"\b(eda|gsr|edr|electrodermal|conductance|skin resistance|galvanic)\d*c?\b"
        r"|^(sc|scl|scr|skinconductance)$"
    ),
    "ecg": re.compile(
        r"\b(ecg|ekg|electrocardiogram)\d*c?\b|^cardiac$"
        r"|^(lead ?|ml)?(i{1,3}|v[1-6]|av[rlf]|mcl[1-6])$"
    ),
    "emg": re.compile(r"\b(s?emg|electromyogram|trapezius|corrugator|zygomaticus)\d*c?\b"),
}
# Columns that other programs work out from a signal, and name after it.
_DERIVED = re.compile(
    r"\b(rate|hr|bpm|rr|peaks?|quality|phasic|tonic|onsets?|offsets?|amplitude|envelope|rms"
    r"|status|range|events?|labels?|markers?|time|timestamps?)\b"
)
# A wristband's signal is weaker than any beside it, and SCR is often the response alone.
_LAST_CHOICE = re.compile(r"e4|^scr$")
_TIME = re.compile(
    r"(elapsed |unix |relative |date ?|sample )?(t|time|times|time ?stamps?|seconds?|secs?|elapsed"
    r"|minutes|millis|milliseconds|micros|microseconds|ms|zeit|temps|tiempo)( unix| utc| elapsed)?"
)
_TIME_UNITS = {
    **dict.fromkeys(("h", "hour", "hours"), "h"),
    **dict.fromkeys(("min", "mins", "minutes"), "min"),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("us", "usec", "micros", "microseconds"), "us"),
    **dict.fromkeys(("ns", "nanoseconds"), "ns"),
}
_PREFIXES = {"": 1.0, "m": 1e-3, "milli": 1e-3, "u": 1e-6, "micro": 1e-6, "n": 1e-9, "nano": 1e-9}
_MICROSIEMENS = {
    prefix + unit: size * 1e6
    for prefix, size in _PREFIXES.items()
    for unit in ("s", "siemens", "mho", "mhos")
}
_MILLIVOLTS = {
    prefix + unit: size * 1e3
    for prefix, size in _PREFIXES.items()
    for unit in ("v", "volt", "volts")
}
_OHMS = {
    prefix + unit: size
    for prefix, size in {"": 1.0, "k": 1e3, "kilo": 1e3, "m": 1e6, "mega": 1e6}.items()
    for unit in ("ohm", "ohms", "ω")
}
_UNITS = {*_MICROSIEMENS, *_MILLIVOLTS, *_OHMS, *_TIME_UNITS}


@dataclass(frozen=True, slots=True)
class Channel:
    """A column, and the sum that gives microsiemens or millivolts."""

    signal: Signal
    index: int
    gain: float = 1.0
    offset: float = 0.0
    is_resistance: bool = False

    def convert(self, raw: Floats) -> Floats:
        if self.is_resistance:
            return self.gain / np.where(raw > 0, raw, np.nan)
        return raw * self.gain + self.offset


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


def find_time_column(labels: Sequence[str]) -> int | None:
    """Prefer a column in a stated unit to one that may hold dates."""
    names = [_name_and_unit(re.sub(r"\(.*\)|\[.*\]", "", label))[0] for label in labels]
    found = [index for index, name in enumerate(names) if _TIME.fullmatch(name)]
    return min(found, key=lambda index: time_unit_of(labels[index]) is None, default=None)


def time_unit_of(label: str) -> str | None:
    name, unit = _name_and_unit(label)
    return _TIME_UNITS.get(unit or name)


def choose_columns(labels: Sequence[str], options: ReadOptions) -> dict[Signal, int]:
    """Take the column that the user named for each signal, or else the first that fits."""
    chosen: dict[Signal, int] = {}
    for signal in SIGNALS:
        if signal in options.columns:
            wanted = _plain(options.columns[signal])
            found = [i for i, label in enumerate(labels) if _plain(label) == wanted]
        else:
            taken = {_plain(name) for name in options.columns.values()}
            found = [
                index
                for index, label in enumerate(labels)
                if signal_of(label) == signal and _plain(label) not in taken
            ]
        if found:
            chosen[signal] = min(found, key=lambda i: bool(_LAST_CHOICE.search(_plain(labels[i]))))
    return chosen


def choose_channels(
    path: Path, labels: Sequence[str], units: Sequence[str], options: ReadOptions
) -> list[Channel]:
    columns = choose_columns(labels, options)
    if not columns:
        raise InputError(
            f"{path}: no eda, ecg or emg among {', '.join(map(repr, labels[:12]))};"
            " name one with --column, as in --column ecg=NAME"
        )
    channels = []
    for signal, index in columns.items():
        stated = units[index] if index < len(units) else ""
        unit = options.units.get(signal) or stated or _name_and_unit(labels[index])[1]
        channels.append(_channel(path, signal, index, unit, signal in options.units))
    return channels


def at_usable_rates(
    path: Path, channels: Sequence[Channel], rate_hz_at: Callable[[int], float]
) -> list[Channel]:
    """Leave out, with a warning, a channel whose own rate is out of range. One must remain."""
    usable, refusals = [], []
    for channel in channels:
        try:
            require_usable_rate(path, rate_hz_at(channel.index), f", for {channel.signal}")
        except InputError as refusal:
            refusals.append(refusal)
        else:
            usable.append(channel)
    if not usable:
        raise refusals[0]
    for reason in refusals:
        log.warning("%s, which is left out", reason)
    return usable


def _channel(path: Path, signal: Signal, index: int, stated: str, by_user: bool) -> Channel:
    unit = _plain(stated).strip("()[]'\" ")
    gains = _MICROSIEMENS if signal == "eda" else _MILLIVOLTS
    if unit in gains:
        return Channel(signal, index, gains[unit])
    if signal == "eda" and unit in _OHMS:
        return Channel(signal, index, 1e6 / _OHMS[unit], is_resistance=True)
    if unit not in ("", "-", "n/a"):
        if by_user or signal == "eda":
            example = "uS" if signal == "eda" else "mV"
            raise InputError(
                f"{path}: cannot convert {signal} from {stated!r};"
                f" give its unit, as in --unit {signal}={example}"
            )
        log.warning("%s: %s in %r is taken as mV; --unit changes that", path, signal, stated)
    return Channel(signal, index)
