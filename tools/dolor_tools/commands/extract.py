"""`dolor-tools extract`: tables and reports for many recordings."""

import logging
from pathlib import Path

import click
from joblib import delayed

from dolor.commands.read_options import PATH, OnceOnly, with_pipeline_options
from dolor.config import load_config
from dolor.core.bundle.layers import load_as_run
from dolor.core.errors import InputError
from dolor.replay.inputs import read_baselines
from dolor.replay.readers import ReadOptions
from dolor.replay.readers.track import reading
from dolor_tools.data.workers import run_jobs, workers
from dolor_tools.extract.search import find_recordings
from dolor_tools.extract.tables import Extractor

log = logging.getLogger(__name__)


@click.command("extract", cls=OnceOnly)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=PATH)
@click.option("--out", type=PATH, required=True, help="The folder to write to.")
@click.option("--report", is_flag=True, help="Also write NAME.html for each recording.")
@click.option("--jobs", type=click.IntRange(1), help="Recordings at once. Default: one a core.")
@with_pipeline_options
def command(
    inputs: tuple[Path, ...],
    out: Path,
    report: bool,
    jobs: int | None,
    baseline: tuple[Path, ...],
    bundle: Path | None,
    config_path: Path | None,
    read_options: ReadOptions,
) -> None:
    """Write NAME.frames.csv, NAME.windows.csv and NAME.alerts.csv for each recording.

    Folders are searched. Files of one name, such as a.mp4 and a.csv, are one recording.
    """
    settings = load_config(config_path) if config_path else None
    baselines = read_baselines(baseline, read_options, load_as_run(bundle), settings)
    found = find_recordings(inputs, read_options)
    with reading(out):
        out.mkdir(parents=True, exist_ok=True)
    is_alone = len(found) == 1
    extractor = Extractor(out, bundle, settings, baselines, read_options, report, is_alone)
    if is_alone:
        outcomes = [extractor.extract(found[0])]
    else:
        with workers(jobs or -1):
            outcomes = list(run_jobs(map(delayed(extractor.extract), found), len(found), "Files"))
    if failures := list(filter(None, outcomes)):
        for failure in failures[:-1]:
            log.error("%s", failure)
        done = f" ({len(found) - len(failures)} of {len(found)} recordings were written)"
        raise InputError(failures[-1] + done * (not is_alone))
    click.echo(f"Wrote {len(found)} recording{'s' * (not is_alone)} to {out}")
