"""`dolor-tools study`."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import get_args

import click

from dolor.commands.read_options import OnceOnly
from dolor.core.bundle.layers import load_as_run
from dolor.core.errors import InputError
from dolor.core.profiles import ProfileName
from dolor.files import write_atomically
from dolor.replay.readers import stored
from dolor.replay.readers.text import read_named_rows
from dolor_tools.commands import options
from dolor_tools.data.people import training_people
from dolor_tools.data.workers import workers
from dolor_tools.study.figures import replay_patients, study_figures
from dolor_tools.study.report import render_study, study_tables, verdict
from dolor_tools.study.scores import read_scores
from dolor_tools.study.validation import design_faults, shortfalls, validated
from dolor_tools.train.save import save_bundle

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
MAX_NAME_LENGTH = 200


@click.command(cls=OnceOnly)
@click.argument("folder", metavar="DATASET", type=options.PATH)
@click.option("--bundle", "path", type=options.PATH, help="The beds' model. [default: the shipped]")
@click.option("--name", help="The study's name, as screens will show it. [default: the folder's]")
@click.option("--population", type=click.Choice(get_args(ProfileName)), help="Only these patients.")
@click.option("--groups", type=options.PATH, help="A table of `subject` and traits to report by.")
@click.option("--report", "page", type=options.PATH, help="Also write this HTML page.")
@click.option("--validate", "out", type=options.PATH, help="Write the bundle here, as validated.")
@options.jobs
@options.as_json
def command(
    folder: Path,
    path: Path | None,
    name: str | None,
    population: ProfileName | None,
    groups: Path | None,
    page: Path | None,
    out: Path | None,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Report a silent study, from a data set that `gather` made.

    With --validate, the exit status is 1 if the study falls short.
    """
    for file in filter(None, (page, out)):
        options.check_writable(file)
    (dataset,) = options.load_datasets([folder], ())
    name = dataset.name if name is None else name
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise InputError(f"--name: use 1 to {MAX_NAME_LENGTH} printable characters")
    bundle, scores, traits = load_as_run(path), read_scores(folder), _read_traits(groups)
    names = {row.recording for row in dataset.rows}
    recordings = {
        recording: description
        for recording in names
        for description in [stored.describe(folder / recording)]
        if population in (None, description.settings.bed.profile)
    }
    if not recordings:
        raise InputError(f"{folder}: has no {population} patients")
    dataset = replace(dataset, rows=tuple(r for r in dataset.rows if r.recording in recordings))
    with workers(jobs or -1):
        patients = replay_patients(dataset.rows, scores, bundle)
    figures, described = study_figures(patients, traits), list(recordings.values())
    faults = design_faults(described, bundle, training_people(bundle.manifest, dataset))
    report = {
        "type": "study",
        "format_version": FORMAT_VERSION,
        "study": name,
        "model": bundle.label,
        "population": " and ".join(sorted({each.settings.bed.profile for each in described})),
        "simulated": any(each.simulated for each in described),
        "unmet": [*faults, *shortfalls(figures)],
        **figures,
    }
    tables = list(study_tables(report))
    if as_json:
        click.echo(json.dumps(report, allow_nan=False))
    else:
        click.echo("\n\n".join([verdict(report), *(table.text() for table in tables)]))
    if page:
        write_atomically(page, render_study(report, patients).encode())
        log.info("wrote %s", page)
    if out and report["unmet"]:
        log.error("%s was not written: %s", out, "; ".join(report["unmet"]))
        raise SystemExit(1)
    if out:
        card = [f"## Study: {name}", verdict(report), *(table.markdown() for table in tables)]
        save_bundle(validated(bundle, report, "\n\n".join(card)), out)
        log.info("wrote %s; sign it and deploy it", out)


def _read_traits(path: Path | None) -> dict[str, dict[str, str]]:
    rows = [cells for _, cells in read_named_rows(path, ("subject",))] if path else []
    return {row["subject"]: {k: v for k, v in row.items() if k and k != "subject"} for row in rows}
