"""The folder of public data sets, as a command's argument."""

from collections.abc import Callable
from pathlib import Path

import click

from dolor.core.errors import InputError


def data_argument(*needed: str) -> Callable:
    """Refuse at once a folder that lacks a set which the command would miss minutes later."""

    def checked(_context: click.Context, _parameter: click.Parameter, data: Path) -> Path:
        if missing := [name for name in needed if not (data / name / "labels.csv").is_file()]:
            raise InputError(f"{data}: has no {', '.join(missing)}; see docs/datasets.md")
        return data

    return click.argument("data", type=click.Path(path_type=Path), callback=checked)
