"""Options that several commands share, and that need no reader of recordings."""

import re
from pathlib import Path

import click

from dolor.core.errors import InputError
from dolor.core.settings import BED_ID_PATTERN

PATH = click.Path(path_type=Path)
CONFIG_OPTION = click.option(
    "--config", "config_path", required=True, type=PATH, help="The device's TOML file."
)


def check_bed_id(bed: str) -> None:
    if not re.match(BED_ID_PATTERN, bed):
        raise InputError(f"--bed {bed!r}: a bed's id is 1 to 64 letters, digits, - and _")
