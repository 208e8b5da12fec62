"""`dolor-tools gather`."""

import json
import logging
import sqlite3
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import click

from dolor.commands.read_options import OnceOnly
from dolor.core.errors import InputError
from dolor_tools.data.importers.plain import LABELS_FILE
from dolor_tools.study.gather import gather
from dolor_tools.study.scores import SCORES_FILE
from dolor_ward.database import Database
from dolor_ward.history import History
from dolor_ward.settings import load_ward_config

log = logging.getLogger(__name__)


@click.command(cls=OnceOnly)
@click.argument("sources", metavar="FOLDER...", nargs=-1, required=True, type=Path)
@click.option("--config", required=True, type=Path, metavar="FILE", help="The ward's TOML file.")
@click.option("--out", required=True, type=Path, help="The data set to make or bring up to date.")
@click.option("--json", "as_json", is_flag=True, help="Print the counts as one JSON line.")
def command(sources: tuple[Path, ...], config: Path, out: Path, as_json: bool) -> None:
    """Make a data set from the beds' recordings and the nurses' scores and marks.

    Each FOLDER is searched for recordings: a bed's [record] folder, mounted or copied. Run it where
    the ward's database is; the ward can go on running.
    """
    ward = load_ward_config(config).ward
    if not (path := Path(ward.database)).is_file():
        raise InputError(f"{path}: no such file; run this where the ward keeps its history")
    kept_since = time.time() - 86400 * ward.retention_days
    try:
        with closing(Database(path)) as database:
            gathered = gather(sources, History(database), kept_since, out.resolve())
    except sqlite3.Error as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{error.filename or out}: {error.strerror or error}") from None
    for cause in gathered.left_out:
        log.warning("left out: %s", cause)
    if not (gathered.recordings or gathered.withdrawn):
        raise InputError(f"{path}: this ward can place none of these recordings")
    labels = gathered.table(LABELS_FILE)
    kinds = Counter(row["label"] for row in labels)
    counts = {
        "patients": len({row["subject"] for row in labels}),
        "recordings": len(gathered.recordings),
        "scores": len(gathered.table(SCORES_FILE)),
        "pain_labels": kinds["pain"],
        "no_pain_labels": kinds["none"],
        "recordings_left_out": len(gathered.left_out),
        "recordings_withdrawn": len(gathered.withdrawn),
    }
    if as_json:
        click.echo(json.dumps({"type": "gathering", "dataset": str(out), **counts}))
    else:
        click.echo(f"{out}: " + ", ".join(f"{n} {k.replace('_', ' ')}" for k, n in counts.items()))
