"""The options that settle an ambiguous file, for every command that reads recordings."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from dolor.core.errors import InputError
from dolor.core.records import SIGNALS, Signal
from dolor.replay.readers.options import SECONDS_PER_UNIT, ReadOptions
from dolor.replay.readers.track import MAX_GAP_S


class Number(click.FloatRange):
    """A range that also refuses `nan`, which no comparison catches."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is no number", param, ctx)


class OnceOnly(click.Command):
    """Refuses an option that is given twice, where click would keep the last without a word."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if given.count(option) > 1 and not option.multiple:
                raise InputError(f"{option.opts[0]} is given more than once, and takes one value")
        return super().parse_args(ctx, args)


def _by_signal(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[Signal, str]:
    given: dict[Signal, str] = {}
    for pair in pairs:
        name, _equals, value = pair.partition("=")
        signal = next((signal for signal in SIGNALS if signal == name.lower()), None)
        if signal is None or not value:
            raise click.BadParameter(f"{pair!r} does not start with eda=, ecg= or emg=")
        if given.setdefault(signal, value) != value:
            raise click.BadParameter(f"{signal} is given more than once")
    return given


_OPTIONS = (
    click.option(
        "--column",
        "columns",
        metavar="SIGNAL=NAME",
        multiple=True,
        callback=_by_signal,
        help="The column or channel to use, as in ecg=V1, or ecg=none.",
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

# Files are checked where they are opened, which gives one line and the true cause.
PATH = click.Path(path_type=Path, readable=False)
_PIPELINE_OPTIONS = (
    click.option("--fps", type=Number(1, 1000), help="Frames a second, in place of a video's own."),
    click.option(
        "--signals-start",
        type=Number(-MAX_GAP_S, MAX_GAP_S),
        default=0,
        help="Seconds from the video's start to the signals'.",
    ),
    click.option(
        "--baseline",
        type=PATH,
        multiple=True,
        help="The person at rest: a video, still or signal file. May be repeated.",
    ),
    click.option("--bundle", type=PATH, help="In place of the default model."),
    click.option("--config", "config_path", type=PATH, help="A TOML file of settings."),
)


def with_pipeline_options(function: Callable[..., None]) -> Callable[..., None]:
    """As `with_read_options`, with those that `replay` and `extract` share."""
    gathered = with_read_options(function)
    return functools.reduce(lambda inner, add: add(inner), reversed(_PIPELINE_OPTIONS), gathered)


def with_read_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass them to the command as one `read_options` argument."""

    @functools.wraps(function)
    def gathered(
        columns: dict[Signal, str],
        units: dict[Signal, str],
        time_unit: str | None,
        rate_hz: float | None,
        signals_start: float = 0.0,
        fps: float | None = None,
        **others: Any,
    ) -> None:
        options = ReadOptions(rate_hz, time_unit, columns, units, signals_start, fps)
        function(read_options=options, **others)

    return functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), gathered)
