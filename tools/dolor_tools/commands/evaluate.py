"""`dolor-tools evaluate`."""

import json
import logging
import random
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from dolor.commands.read_options import OnceOnly
from dolor.core.bundle.codec import Bundle
from dolor.core.bundle.layers import load_as_run
from dolor.core.errors import InputError
from dolor.core.settings import VisionSettings
from dolor.core.vision.records import FaceModel
from dolor.files import write_atomically
from dolor_tools.commands import options
from dolor_tools.data.corpus import extract_corpus, shipped_for
from dolor_tools.data.examples import Examples, gather_examples
from dolor_tools.data.importers import SCORED_LABELS, Dataset, Stretch
from dolor_tools.data.people import training_people
from dolor_tools.evaluate.classifiers import compare_classifiers, histogram_calls
from dolor_tools.evaluate.left_out import leave_each_out
from dolor_tools.evaluate.pairs import (
    PREDICTION_COLUMNS,
    RIVAL_COLUMNS,
    paired_gain,
    prediction_rows,
)
from dolor_tools.evaluate.summary import FORMAT_VERSION, summarise
from dolor_tools.evaluate.werner import werner_tables
from dolor_tools.measure.live import PersonResult, run_live
from dolor_tools.measure.tables import evaluation_tables
from dolor_tools.train.search import trainable_sets
from dolor_ward.exports import csv_chunks

log = logging.getLogger(__name__)

SHIPPED = "default"


@click.command(cls=OnceOnly)
@click.argument("folder", metavar="DATASET", type=options.PATH)
@click.option(
    "--bundle",
    "path",
    metavar="BUNDLE",
    help=f'A bundle to measure, or "{SHIPPED}".',
)
@click.option("--against", metavar="BUNDLE", help="Compare with this one, such as the beds' own.")
@click.option("--unseen", is_flag=True, help="Leave out the people who trained either bundle.")
@click.option("--predictions", type=options.PATH, help="Write each labelled window's score as CSV.")
@click.option("--tables", is_flag=True, help="Add Werner's Tables I and II.")
@click.option(
    "--repeats",
    type=click.IntRange(0, 100),
    default=5,
    show_default=True,
    help="Of the tables' person-specific 10 folds; 0 skips them.",
)
@click.option("--compare", is_flag=True, help="Add the forest, SVM, network and histogram rule.")
@click.option("--report", type=options.PATH, help="Also write this HTML page.")
@click.option("--shuffle-labels", is_flag=True, help="A control: everything should score chance.")
@options.shared
def command(
    folder: Path,
    path: str | None,
    against: str | None,
    unseen: bool,
    predictions: Path | None,
    tables: bool,
    repeats: int,
    compare: bool,
    report: Path | None,
    shuffle_labels: bool,
    **shared: Any,
) -> None:
    """Measure a bundle through the live pipeline or, without one, train and leave each person out.

    A data set that lacks either pain or no-pain labels is measured with the shipped bundle.
    A partial bundle is laid over the one named by --against, or else the shipped one.
    """
    job = options.SharedOptions(**shared)
    for file in filter(None, (report, predictions)):
        options.check_writable(file)
    (dataset,) = options.load_datasets([folder], job.without)
    if shuffle_labels:
        dataset = _shuffled(dataset)
    if path is None and not {"pain", "none"} <= {row.label for row in dataset.rows}:
        log.info("%s has one class only, so the shipped bundle is measured", folder)
        path = SHIPPED
    shipped = shipped_for([dataset])
    rival = _load(against, shipped, shipped) if against else None
    bundle = _load(path, shipped, rival or shipped)
    face_model = bundle.face_model
    seen = training_people(bundle.manifest, dataset) if path else {}
    seen_by_rival = training_people(rival.manifest, dataset) if rival else {}
    if (known := seen | seen_by_rival) and unseen:
        dataset = replace(dataset, rows=tuple(r for r in dataset.rows if r.subject not in known))
        if not dataset.rows:
            raise InputError(
                f"{folder}: all of its people trained the model, so --unseen leaves none"
            )
        seen, seen_by_rival = {}, {}
    elif known:
        log.warning("%d of these people trained a model measured; --unseen drops them", len(known))

    extras: dict[str, Any] = {}
    curves: dict = {}
    theirs: list[PersonResult] = []
    with job.workers():
        corpus = extract_corpus([dataset], face_model, cache=job.cache)
        if path is None or tables or compare:
            examples = gather_examples(corpus)
            widest = trainable_sets(examples, "forest", str(folder))[0]
        if path is None:
            method = f"trained with --kind {job.kind}, each person left out"
            outcomes = leave_each_out(corpus, examples, job.kind, job.goals, str(folder))
        else:
            method = bundle.label + f", which {len(seen)} of these people trained" * bool(seen)
            outcomes = run_live(corpus, bundle)
        if rival:
            theirs = run_live(extract_corpus([dataset], rival.face_model, cache=job.cache), rival)
            extras["against"] = {
                "model": rival.label,
                "training_people": seen_by_rival,
                **summarise(theirs, trained_on=seen_by_rival),
                **paired_gain(outcomes, theirs),
            }
        if compare:
            extras["classifiers"], curves = compare_classifiers(examples, widest)
            if "face" in widest:
                extras["histogram_rule"] = histogram_calls(examples)
        if tables:
            median = _median_smoothed(dataset, face_model, job.cache)
            extras["werner"] = werner_tables(examples, median, repeats)
    results = {
        "type": "evaluation",
        "format_version": FORMAT_VERSION,
        "dataset": dataset.name,
        "licence": dataset.licence,
        "method": method + ", labels shuffled" * shuffle_labels,
        "model": bundle.label if path else "cross-validated",
        "training_people": seen,
        "unreadable": corpus.unreadable,
        **summarise(
            outcomes,
            {r.subject for r in dataset.rows if r.extra.get("low_responder") == "yes"},
            seen,
        ),
        **extras,
    }
    if job.as_json:
        click.echo(json.dumps(results, allow_nan=False))
    else:
        click.echo("\n\n".join(table.text() for table in evaluation_tables(results)))
    if predictions:
        columns = PREDICTION_COLUMNS + RIVAL_COLUMNS * bool(theirs)
        write_atomically(
            predictions, b"".join(csv_chunks(columns, prediction_rows(outcomes, theirs)))
        )
    if report:
        from dolor_tools.evaluate.report import render_report

        write_atomically(report, render_report(results, outcomes, curves).encode())
        log.info("wrote %s", report)


def _load(name: str | None, shipped: Bundle, running: Bundle) -> Bundle:
    bundle = shipped if name in (None, SHIPPED) else load_as_run(Path(str(name)), running)
    return replace(bundle, face_model=bundle.face_model or shipped.face_model)


def _median_smoothed(dataset: Dataset, face_model: FaceModel, cache: Path) -> Examples | None:
    rows = tuple(replace(row, signals=()) for row in dataset.rows if row.video)
    if not rows:
        return None
    videos, median = replace(dataset, rows=rows), VisionSettings(smoothing="median")
    return gather_examples(extract_corpus([videos], face_model, median, cache))


def _shuffled(dataset: Dataset) -> Dataset:
    """Deal each person's labels out again among their windows."""
    scored: dict[str, list[Stretch]] = defaultdict(list)
    rows: list[Stretch] = []
    for row in dataset.rows:
        (scored[row.subject] if row.label in SCORED_LABELS else rows).append(row)
    generator = random.Random(0)
    for own in scored.values():
        for row, other in zip(own, generator.sample(own, len(own)), strict=True):
            rows.append(
                replace(row, label=other.label, level=other.level, expression=other.expression)
            )
    return replace(dataset, rows=tuple(rows))
