"""`dolor-tools prepare`."""

from pathlib import Path

import click

from dolor_tools.data.preparation.sets import SETS, prepare


@click.command()
@click.argument("data", type=click.Path(file_okay=False, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice(list(SETS)), help="May be repeated.")
@click.option(
    "--sources",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where downloads are kept, as OWNER/NAME.  [default: DATA/sources]",
)
def command(data: Path, only: tuple[str, ...], sources: Path | None) -> None:
    """Fetch the public data sets, and make each a folder in DATA. It needs git, pip and ffmpeg.

    A set or a source that is already there is kept, so a second run carries on from the first.
    """
    for name in only or SETS:
        if not (data / name).exists():
            click.echo(f"Preparing {name}", err=True)
            prepare(name, data, sources or data / "sources")
        click.echo(data / name)
