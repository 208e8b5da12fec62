"""`dolor-tools train`."""

import json
import logging
import re
from pathlib import Path
from typing import Any, get_args

import click

from dolor.commands.read_options import OnceOnly
from dolor.core.bundle.codec import Bundle, Manifest, load_bundle
from dolor.core.bundle.manifest import TRAINED_ON, TrainingData
from dolor.core.errors import InputError
from dolor.core.profiles import ProfileName
from dolor_tools.commands import options
from dolor_tools.data.corpus import extract_corpus, shipped_for
from dolor_tools.data.examples import gather_examples
from dolor_tools.data.people import describe_people
from dolor_tools.train.card import held_out_results, model_card, training_tables
from dolor_tools.train.heads import fit_heads, tune
from dolor_tools.train.save import save_bundle
from dolor_tools.train.search import choose_recipes, trainable_sets

log = logging.getLogger(__name__)

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_.-]")
MAX_NAME_LENGTH = 64


@click.command(cls=OnceOnly)
@click.argument("folders", metavar="DATASET...", nargs=-1, required=True, type=options.PATH)
@click.option("--out", required=True, type=options.PATH, help="The bundle to write.")
@click.option("--name", help="The model's name. [default: the file's]")
@click.option("--version", type=click.IntRange(1, 2**53), help="[default: the shipped model's + 1]")
@click.option(
    "--partial", is_flag=True, help="Let a bed keep the heads that this does not replace."
)
@click.option(
    "--population",
    "populations",
    type=click.Choice(get_args(ProfileName)),
    multiple=True,
    default=["adult"],
    show_default=True,
    help="Who the data is from.",
)
@options.shared
def command(
    folders: tuple[Path, ...],
    out: Path,
    name: str | None,
    version: int | None,
    partial: bool,
    populations: tuple[ProfileName, ...],
    **shared: Any,
) -> None:
    """Train a bundle: a head for each set of sensors in the data, with its threshold and card."""
    job = options.SharedOptions(**shared)
    if name is None:
        name = _NOT_IN_A_NAME.sub("_", out.stem)[:MAX_NAME_LENGTH]
    elif _NOT_IN_A_NAME.search(name) or not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InputError(f"--name: use 1 to {MAX_NAME_LENGTH} letters, digits, '_', '.' or '-'")
    options.check_writable(out)
    datasets = options.load_datasets(folders, job.without)
    shipped = shipped_for(datasets)
    with job.workers():
        corpus = extract_corpus(datasets, shipped.face_model, cache=job.cache)
        examples = gather_examples(corpus)
        sets = trainable_sets(examples, job.kind, ", ".join(map(str, folders)))
        log.info("training on %d windows of %d people", len(examples), len(corpus.people))
        tuning = tune(corpus, examples, choose_recipes(examples, sets, job.kind), job.goals)
        heads = tuple(fit_heads(tuning))
    reads_face = any("face" in head.spec.sensors for head in heads)
    face_model = shipped.face_model if reads_face or not partial else {}
    borrowed = f"The face networks are those of {shipped.label}, whose card names their data."
    if reads_face and set(populations) <= set(shipped.manifest.populations):
        # Without it a patient who arrives in pain would have that face learned as calm.
        heads += tuple(head for head in shipped.heads if head.spec.role == "arrival")
        borrowed += " So is the check that a baseline does not itself look like pain."
    results = held_out_results(tuning, job.goals)
    manifest = Manifest(
        name,
        version or load_bundle().manifest.version + 1,
        tuple(head.spec for head in heads),
        populations,
        tuning.joint_thresholds,
        tuple(TrainingData(dataset.name, dataset.licence) for dataset in datasets),
        {**results, TRAINED_ON: describe_people(datasets)},
        partial=partial,
    )
    card = model_card(manifest, len(corpus.unreadable), borrowed if face_model else "")
    save_bundle(Bundle(manifest, heads, face_model, card), out)
    log.info("wrote %s", out)
    if not (partial or any(head.spec.can_alert for head in heads)):
        log.warning("it scores but cannot alert, so a bed takes it only if trained with --partial")
    if job.as_json:
        summary = {"bundle": str(out), "unreadable": corpus.unreadable, **results}
        click.echo(json.dumps({"type": "training", **summary}, allow_nan=False))
    else:
        click.echo("\n\n".join(table.text() for table in training_tables(results)))
