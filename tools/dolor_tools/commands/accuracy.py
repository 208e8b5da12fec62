"""`dolor-tools accuracy`."""

from pathlib import Path

import click

from dolor.core.bundle.codec import load_bundle
from dolor_tools.data.corpus import default_cache
from dolor_tools.data.public import data_argument
from dolor_tools.data.workers import workers
from dolor_tools.measure.pages import print_tables, write_option
from dolor_tools.shipped.accuracy.report import accuracy_tables
from dolor_tools.shipped.accuracy.videos import SET_ASIDE, Trial


@click.command()
@data_argument("posed_pain", "pain_free_video", "rest_eda", "london", "fairface")
@click.option("--bundle", type=click.Path(path_type=Path), help="[default: the one that ships]")
@click.option("--development", is_flag=True, help=f"Do not score {', '.join(SET_ASIDE)}.")
@write_option
def command(data: Path, bundle: Path | None, development: bool, page: Path | None) -> None:
    """Measure a bundle on the public data sets in DATA, with intervals over people."""
    trial = Trial(data, default_cache(), load_bundle(bundle), with_set_aside=not development)
    with workers():
        print_tables(accuracy_tables(trial), page)
