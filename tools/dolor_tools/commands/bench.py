"""`dolor-tools bench`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from dolor_tools.bench.inputs import make_inputs
from dolor_tools.bench.processes import keep_bytecode_in
from dolor_tools.bench.report import benchmark, video_table
from dolor_tools.measure.pages import print_tables, write_option
from dolor_tools.measure.tables import Table


@click.command()
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of public data sets. Without it the input is simulated.",
)
@click.option(
    "--peer-python",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The Python of an environment with the peers. Without it dolor runs alone.",
)
@click.option("--seconds", type=click.IntRange(40, 3600), default=200, show_default=True)
@write_option
def command(data: Path | None, peer_python: Path | None, seconds: int, page: Path | None) -> None:
    """Time dolor, beside its peers if they are given, and say how much headroom is left."""
    with tempfile.TemporaryDirectory() as work:
        keep_bytecode_in(Path(work, "bytecode"), peer_python)

        def tables() -> Iterator[Table]:
            if data is not None:
                yield video_table(data, Path(work), seconds, peer_python)
            yield from benchmark(make_inputs(data, Path(work), seconds), peer_python)

        print_tables(tables(), page)
