"""Measured tables to the terminal, and into the page of the docs that holds them."""

from collections.abc import Iterable
from pathlib import Path

import click

from dolor.core.errors import InputError
from dolor_tools.measure.tables import Table

START, END = "<!-- measured -->", "<!-- end of measured -->"

write_option = click.option(
    "--write",
    "page",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help=f"Also put the tables between {START} and {END} in this Markdown file.",
)


def print_tables(tables: Iterable[Table], page: Path | None) -> None:
    """`tables` may be lazy, so that a page without the markers is refused before any work."""
    before, start, rest = (page.read_text("utf-8") if page else "").partition(START)
    _, end, after = rest.partition(END)
    if page and not end:
        raise InputError(f"{page}: has no {START} followed by {END}")
    parts = []
    for table in tables:
        click.echo(table.text() + "\n")
        parts.append(table.markdown())
    if page:
        page.write_text("\n\n".join([before + start, *parts, end + after]), "utf-8")
