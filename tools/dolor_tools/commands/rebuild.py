"""`dolor-tools rebuild`."""

from dataclasses import replace
from pathlib import Path

import click

from dolor.core.bundle.codec import load_bundle
from dolor_models import DEFAULT_BUNDLE, MODEL_CARD
from dolor_tools.commands.options import PATH, check_writable
from dolor_tools.data.corpus import default_cache
from dolor_tools.data.public import data_argument
from dolor_tools.data.workers import workers
from dolor_tools.shipped.bundle import build_face_model, labelled_portraits, with_new_heads
from dolor_tools.train.save import save_bundle


@click.command()
@data_argument("london", "fairface", "heat_eda", "rest_eda")
@click.option(
    "--from",
    "stage",
    type=click.Choice(["network", "heads", "card"]),
    default="network",
    show_default=True,
    help="Keep what the shipped bundle has from the stages before this one.",
)
@click.option("--steps", type=click.IntRange(50), default=18000, show_default=True)
@click.option("--batch", type=click.IntRange(32), default=64, show_default=True)
@click.option(
    "--variants",
    type=click.IntRange(1),
    default=7,
    show_default=True,
    help="Expressions that each portrait is moved into.",
)
@click.option("--out", type=PATH, default=DEFAULT_BUNDLE, help="[default: the shipped bundle]")
def command(data: Path, stage: str, steps: int, batch: int, variants: int, out: Path) -> None:
    """Rebuild the landmark network and the default bundle from the public data sets in DATA."""
    check_writable(out)
    bundle = load_bundle()
    if stage != "card":
        portraits = labelled_portraits(data, default_cache())
        with workers():
            if stage == "network":
                face_model = build_face_model(portraits, steps, batch, variants)
                bundle = replace(bundle, face_model=face_model)
            bundle = with_new_heads(bundle, portraits, data)
    save_bundle(replace(bundle, card=MODEL_CARD.read_text("utf-8")), out)
    click.echo(out)
