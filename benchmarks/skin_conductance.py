"""Train the default skin-conductance head alone, and print its figures as JSON."""

import json
from pathlib import Path

import click

from dolor_tools.data.public import data_argument
from dolor_tools.shipped.eda_head import build_eda_head


@click.command(help=__doc__)
@data_argument("heat_eda", "rest_eda")
def main(data: Path) -> None:
    click.echo(json.dumps(build_eda_head(data)[1], indent=1))


if __name__ == "__main__":
    main()
