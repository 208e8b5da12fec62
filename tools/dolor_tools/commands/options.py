"""What `train`, `evaluate` and `personalise` have in common on the command line."""

import math
import os
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import click

from dolor.commands.options import PATH
from dolor.core.errors import InputError
from dolor_tools.data.corpus import default_cache
from dolor_tools.data.importers import Dataset, load_dataset
from dolor_tools.data.workers import workers
from dolor_tools.train.search import Kind
from dolor_tools.train.thresholds import Goals

_GOALS = Goals()

as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print the results as one JSON line."
)
jobs = click.option("--jobs", type=click.IntRange(1, 1024), help="Processes. [default: one a core]")
_SHARED = [
    click.option(
        "--kind",
        type=click.Choice(get_args(Kind)),
        default="auto",
        show_default=True,
        help="Of head: auto is a forest, or for a face the kernel machine if that does better.",
    ),
    click.option(
        "--false-alerts",
        type=click.FloatRange(0, 60),
        default=_GOALS.false_alerts_per_hour,
        show_default=True,
        help="False alerts an hour that a threshold may raise.",
    ),
    click.option(
        "--false-acceptance",
        type=click.FloatRange(0, 0.5),
        default=_GOALS.false_acceptance,
        show_default=True,
        help="Share of the no-pain windows that may pass a threshold.",
    ),
    click.option(
        "--catch",
        type=click.FloatRange(0, 1, min_open=True),
        help="Share of the strongest pain that a head must find to be allowed to alert. "
        f"[default: {_GOALS.catch_with_face} with a face, {_GOALS.catch} without]",
    ),
    click.option("--without", multiple=True, metavar="PERSON", help="Leave this person out."),
    click.option(
        "--cache",
        type=PATH,
        default=default_cache,
        help="For features and fits. [default: ~/.cache/dolor]",
    ),
    jobs,
    click.option("--dask", metavar="ADDRESS", help='Run on this Dask scheduler, or "local".'),
    as_json,
]


def shared(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_SHARED):
        command = option(command)
    return command


@dataclass(frozen=True, slots=True)
class SharedOptions:
    """The values of the `shared` options."""

    kind: Kind
    false_alerts: float
    false_acceptance: float
    catch: float | None
    without: tuple[str, ...]
    cache: Path
    jobs: int | None
    dask: str | None
    as_json: bool

    def __post_init__(self) -> None:
        if math.isnan(self.false_alerts + self.false_acceptance + (self.catch or 0)):
            raise InputError("--false-alerts, --false-acceptance and --catch take numbers, not nan")

    @property
    def goals(self) -> Goals:
        catches = self.catch or _GOALS.catch, self.catch or _GOALS.catch_with_face
        return Goals(self.false_alerts, self.false_acceptance, *catches)

    def workers(self) -> AbstractContextManager[None]:
        return workers(self.jobs or -1, self.dask, self.cache)


def load_datasets(folders: Sequence[Path], without: Collection[str]) -> list[Dataset]:
    # Absolute, because workers on a cluster have their own working directory.
    datasets = [load_dataset(folder.absolute()) for folder in folders]
    people = {row.subject for dataset in datasets for row in dataset.rows}
    if unknown := set(without) - people:
        raise InputError(f"--without: the data has nobody called {', '.join(sorted(unknown))}")
    if not people - set(without):
        raise InputError("--without: nobody is left")
    return [
        replace(dataset, rows=tuple(row for row in dataset.rows if row.subject not in without))
        for dataset in datasets
    ]


def check_writable(path: Path) -> None:
    """Refuse now what would otherwise fail after all the work."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"{path}: its folder does not exist or cannot be written to")
