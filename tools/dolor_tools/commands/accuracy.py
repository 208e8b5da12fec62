"""`dolor-tools accuracy`."""

from pathlib import Path

import click

from dolor.core.bundle.codec import load_bundle
from dolor_tools.data.corpus import default_cache
from dolor_tools.data.public import data_argument
from dolor_tools.data.workers import workers
from dolor_tools.measure.pages import print_tables, write_option
from dolor_tools.shipped.accuracy.report import DATA_SETS, accuracy_tables
from dolor_tools.shipped.accuracy.study import Study


@click.command()
@data_argument(*DATA_SETS)
@click.option("--bundle", type=click.Path(path_type=Path), help="[default: the one that ships]")
@click.option("--development", is_flag=True, help="Do not score the people set aside.")
@write_option
def command(data: Path, bundle: Path | None, development: bool, page: Path | None) -> None:
    """Measure a bundle on the public data sets in DATA, with intervals over people."""
    study = Study(data, default_cache(), load_bundle(bundle), with_set_aside=not development)
    with workers():
        print_tables(accuracy_tables(study), page)
