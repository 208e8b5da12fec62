"""`dolor-tools rebuild`."""

from pathlib import Path

import click

from dolor.core.bundle.codec import load_bundle
from dolor.core.errors import InputError
from dolor.files import write_atomically
from dolor_models import DEFAULT_BUNDLE, MODEL_CARD
from dolor_tools.commands.options import PATH, check_writable
from dolor_tools.data.corpus import default_cache
from dolor_tools.data.public import data_argument
from dolor_tools.data.workers import workers
from dolor_tools.shipped.accuracy.report import DATA_SETS
from dolor_tools.shipped.accuracy.study import Study
from dolor_tools.shipped.bundle import STAGES, retrained, with_card
from dolor_tools.train.save import save_bundle


@click.command()
@data_argument(*DATA_SETS, "heat_eda", "rest_eda")
@click.option(
    "--from",
    "stage",
    type=click.Choice([*STAGES, "card"]),
    default="network",
    show_default=True,
    help="Keep what the shipped bundle has from the stages before this one.",
)
@click.option("--steps", type=click.IntRange(12), default=7500, show_default=True)
@click.option(
    "--renders",
    type=click.IntRange(200),
    default=16000,
    show_default=True,
    help="Pictures of the 3D head to train on.",
)
@click.option("--out", type=PATH, default=DEFAULT_BUNDLE, help="[default: the shipped bundle]")
def command(data: Path, stage: str, steps: int, renders: int, out: Path) -> None:
    """Build the default bundle from the public data sets in DATA, measure it and write its card.

    New weights get the next version number.
    """
    check_writable(out)
    bundle, cache = load_bundle(), default_cache()
    with workers():
        if stage != "card":
            if not (data / "face_3d/model.npz").is_file():
                raise InputError(f"{data}: has no face_3d; see docs/datasets.md")
            bundle = retrained(bundle, data, cache, stage, steps, renders)
        bundle = with_card(Study(data, cache, bundle))
    save_bundle(bundle, out)
    if out.resolve() == DEFAULT_BUNDLE.resolve():
        write_atomically(MODEL_CARD, bundle.card.encode())
    click.echo(out)
