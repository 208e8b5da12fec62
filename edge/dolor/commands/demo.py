"""`dolor demo`."""

import math
import sys

import click


@click.command()
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    help="Play this much patient time at full speed. Otherwise the script plays once, in 40 s.",
)
@click.option("--json", "as_json", is_flag=True, help="Print each message, one object a line.")
@click.option("--ward", is_flag=True, help="Open the nurses' page on 12 beds, in real time.")
@click.option("--port", type=click.IntRange(1, 65535), help="The page's port. [default: 8470]")
def command(seconds: float | None, as_json: bool, ward: bool, port: int | None) -> None:
    """Watch a simulated patient raise an alert.

    A drawn face rests, smiles and then grimaces. It goes through the real pipeline to a broker
    on loopback, and what you see is what a subscriber receives.
    """
    if seconds is not None and not math.isfinite(seconds):
        raise click.BadParameter("must be a finite number", param_hint="--seconds")
    if ward and as_json:
        raise click.UsageError("--ward shows a web page, and cannot be used with --json")
    if port and not ward:
        raise click.UsageError("--port is for the web page, and needs --ward")
    if ward:
        from dolor.demo.ward import run_ward_demo

        run_ward_demo(seconds, port)
        return
    from dolor.demo import terminal, views

    readable = views.LiveView if sys.stdout.isatty() else views.LineView
    terminal.run_demo(views.View() if as_json else readable(), seconds)
