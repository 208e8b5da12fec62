"""`dolor-tools beats`: the device's R-peak detector on a file."""

import itertools
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

import click

from dolor.commands.options import PATH
from dolor.commands.read_options import OnceOnly, with_read_options
from dolor.core.biosignals.beats import MIN_RATE_HZ, find_beats
from dolor.core.errors import InputError
from dolor.replay.readers import ReadOptions, read_signal_blocks
from dolor.replay.readers.options import NO_COLUMN
from dolor.replay.readers.track import NoSignalError


@click.command("beats", cls=OnceOnly)
@click.argument("file", type=PATH)
@click.option("--json", "as_json", is_flag=True, help='Print {"times": [seconds, ...]}.')
@with_read_options
def command(file: Path, as_json: bool, read_options: ReadOptions) -> None:
    """Find the heartbeats in the first ECG channel of FILE, and print their times in seconds."""
    # Skin conductance in an unknown unit would be refused, and is not needed here.
    only_ecg = replace(read_options, columns={"eda": NO_COLUMN, **read_options.columns})
    first = None
    with suppress(NoSignalError):
        blocks = (block for block in read_signal_blocks(file, only_ecg) if block.signal == "ecg")
        first = next(blocks, None)
    if first is None:
        raise InputError(f"{file}: holds no ECG; name its column with --column ecg=NAME")
    if round(first.rate_hz) < MIN_RATE_HZ:
        raise InputError(
            f"{file}: finding beats needs {MIN_RATE_HZ:g} Hz or more, not {first.rate_hz:.3g} Hz"
        )
    times_s = [round(time_s, 4) for time_s in find_beats(itertools.chain([first], blocks))]
    if as_json:
        click.echo(json.dumps({"times": times_s}))
        return
    click.echo("".join(f"{time_s:.3f}\n" for time_s in times_s), nl=False)
    rr_s = [b - a for a, b in itertools.pairwise(times_s)]
    rate = f", typically {60 / median(rr_s):.0f} a minute" if rr_s else ""
    click.echo(f"{len(times_s)} beats{rate}", err=True)
