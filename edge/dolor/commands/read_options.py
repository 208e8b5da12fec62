"""The options that settle an ambiguous file, for every command that reads recordings."""

import functools
import math
from collections.abc import Callable
from typing import Any

import click

from dolor.core.records import SIGNALS, Signal
from dolor.replay.readers.options import SECONDS_PER_UNIT, ReadOptions


class Number(click.FloatRange):
    """A range that also refuses `nan`, which no comparison catches."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is no number", param, ctx)


def _by_signal(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[Signal, str]:
    given: dict[Signal, str] = {}
    for pair in pairs:
        name, _equals, value = pair.partition("=")
        signal = next((signal for signal in SIGNALS if signal == name.lower()), None)
        if signal is None or not value:
            raise click.BadParameter(f"{pair!r} does not start with eda=, ecg= or emg=")
        given[signal] = value
    return given


_OPTIONS = (
    click.option(
        "--column",
        "columns",
        metavar="SIGNAL=NAME",
        multiple=True,
        callback=_by_signal,
        help="The column or channel to use, as in ecg=V1.",
    ),
    click.option(
        "--unit",
        "units",
        metavar="SIGNAL=UNIT",
        multiple=True,
        callback=_by_signal,
        help="Its unit, as in eda=kOhm or ecg=uV.",
    ),
    click.option(
        "--time-unit", type=click.Choice(list(SECONDS_PER_UNIT)), help="Of a table's time column."
    ),
    click.option(
        "--rate",
        "rate_hz",
        type=Number(4, 2000),
        help="Samples a second in a table with no usable time column.",
    ),
)


def with_read_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass them to the command as one `read_options` argument."""

    @functools.wraps(function)
    def gathered(
        columns: dict[Signal, str],
        units: dict[Signal, str],
        time_unit: str | None,
        rate_hz: float | None,
        **others: Any,
    ) -> None:
        function(read_options=ReadOptions(rate_hz, time_unit, columns, units), **others)

    return functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), gathered)
