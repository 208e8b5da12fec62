"""`dolor-tools personalise`."""

import json
import logging
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import msgspec

from dolor.commands.options import check_bed_id
from dolor.commands.read_options import OnceOnly
from dolor.core.bundle.layers import load_as_run
from dolor.core.bundle.manifest import TrainingData
from dolor.core.commands import STAY_PATTERN
from dolor.core.errors import InputError
from dolor_tools.commands import options
from dolor_tools.data.corpus import extract_corpus, shipped_for
from dolor_tools.measure.tables import Table, interval
from dolor_tools.train.card import held_out_results, model_card
from dolor_tools.train.personal import personalise
from dolor_tools.train.save import save_bundle
from dolor_tools.train.thresholds import Goals

log = logging.getLogger(__name__)

_ANONYMOUS = "patient"
_DATA = TrainingData("one patient's recordings and nurses' marks", "for that patient's care only")


@click.command(cls=OnceOnly)
@click.argument("marks", type=options.PATH)
@click.option("--bed", required=True, help="The one bed that will take the bundle.")
@click.option(
    "--stay",
    help="The patient's stay, as `fleet --json` shows it. [default: from the ward's marks]",
)
@click.option("--out", required=True, type=options.PATH, help="The bundle to write.")
@click.option("--bundle", "generic_path", type=options.PATH, help="[default: the shipped model]")
@click.option("--version", type=click.IntRange(1, 2**53), default=1, show_default=True)
@click.option("--keep", is_flag=True, help="Write it even if it does not beat the generic model.")
@options.as_json
def command(
    marks: Path,
    bed: str,
    stay: str | None,
    out: Path,
    generic_path: Path | None,
    version: int,
    keep: bool,
    as_json: bool,
) -> None:
    """Fit heads to one patient, and test them against the generic model on later data.

    MARKS is a table in the form of labels.csv, or its folder, that names folders from `dolor
    record` in time order. The bed takes the bundle during that stay alone, and wipes it at
    discharge.
    """
    check_bed_id(bed)
    options.check_writable(out)
    (dataset,) = options.load_datasets([marks], ())
    subject, *others = {row.subject for row in dataset.rows}
    if others:
        raise InputError(f"{marks}: holds {len(others) + 1} subjects; a personal model is for one")
    if stay is None:  # the ward names a subject after the bed and the stay
        stay = "" if subject == bed else subject.removeprefix(f"{bed}-")
        if subject.removesuffix(f"-{stay}") != bed:
            raise InputError(f"{marks}: its subject is not a stay in {bed}; name one with --stay")
    if not re.match(STAY_PATTERN, stay):
        raise InputError(f"{stay[:80]!r} is not the id of a stay; `fleet --json` shows each bed's")
    dataset = replace(dataset, rows=tuple(replace(row, subject=_ANONYMOUS) for row in dataset.rows))
    generic, goals = load_as_run(generic_path) if generic_path else shipped_for([dataset]), Goals()
    # Not the usual cache: nothing of the patient's is left behind.
    with tempfile.TemporaryDirectory() as cache:
        corpus = extract_corpus([dataset], generic.face_model, cache=Path(cache))
        personal = personalise(corpus, generic, goals, str(marks))
    comparison = personal.comparison
    table = _table(comparison, generic.label)
    written = bool(personal.heads.heads) and (comparison["beats_generic"] or keep)
    if written:
        results = held_out_results(personal.tuning, goals)
        names = {head.spec.name for head in personal.heads.heads}
        results["heads"] = {name: head for name, head in results["heads"].items() if name in names}
        manifest = msgspec.structs.replace(
            personal.heads.manifest,
            name=f"personal-{bed}"[:64],
            version=version,
            populations=generic.manifest.populations,
            training_data=(_DATA,),
            results={**results, "later_data": comparison},
            partial=True,
            personal_bed=bed,
            personal_stay=stay,
        )
        card = f"{model_card(manifest, len(corpus.unreadable))}\n{table.markdown()}\n"
        save_bundle(replace(personal.heads, manifest=manifest, card=card), out)
        log.info("wrote %s", out)
    elif personal.heads.heads:
        log.info("%s was not written; --keep writes it anyway", out)
    else:
        log.info("%s was not written: its heads could not alert where the generic ones can", out)
    if as_json:
        summary = {"type": "personalisation", "bundle": str(out) if written else None, **comparison}
        click.echo(json.dumps(summary, allow_nan=False))
    else:
        click.echo(table.text())


def _table(comparison: dict[str, Any], generic_label: str) -> Table:
    rows = [
        (
            *(name, interval(figures["auc"], ".3f"), interval(figures["hit_rate"], ".1%")),
            *(interval(figures["false_acceptance"], ".1%"), str(figures["false_alerts"])),
        )
        for name, figures in (
            (generic_label, comparison["generic"]),
            ("personal", comparison["personal"]),
        )
    ]
    verdict = "beats" if comparison["beats_generic"] else "is not shown to beat"
    return Table(
        f"On the later {comparison['later_pain_marks']} pain and "
        f"{comparison['later_no_pain_marks']} no-pain marks (95% intervals over marks)",
        ["Model", "AUC", "Hit rate", "False acceptance", "False alerts"],
        rows,
        f"The personal model {verdict} the generic one: "
        f"AUC gain {interval(comparison['auc_gain'], '+.3f')}.",
    )
