"""`dolor-tools diff`."""

import difflib
import json
from pathlib import Path
from typing import Any

import click

from dolor.commands.options import PATH
from dolor.core.bundle.codec import load_bundle
from dolor.core.bundle.layers import load_as_run
from dolor_tools.fleet.contents import describe_bundle, flatten, is_headline, printable

MAX_NAMES_LISTED = 4
_ABSENT = "(absent)"


@click.command()
@click.argument("old", type=PATH)
@click.argument("new", required=False, type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print each change's old and new value.")
def command(old: Path, new: Path | None, as_json: bool) -> None:
    """Show what changed from OLD to NEW. One bundle is compared with the packaged default.

    A partial bundle is shown as a bed runs it: NEW over OLD, and OLD over the packaged default.
    """
    first, second = (old, new) if new else (None, old)
    before = dict(flatten(describe_bundle(first, load_bundle())))
    after = dict(flatten(describe_bundle(second, load_as_run(first))))
    changes = {
        name: (before.get(name, _ABSENT), after.get(name, _ABSENT))
        for name in before | after
        if before.get(name, _ABSENT) != after.get(name, _ABSENT)
    }
    if as_json:
        click.echo(json.dumps({n: {"old": before.get(n), "new": after.get(n)} for n in changes}))
        return
    if not changes:
        click.echo("no differences")
    old_card, new_card = [card.expandtabs().splitlines() for card in changes.pop("card", ("", ""))]
    for name, values in changes.items():
        if is_headline(name):
            worded = _inputs_change(*values) if name.endswith(".inputs") else _change(*values)
            click.echo(f"{printable(name):<36} {worded}")
    for line in difflib.unified_diff(old_card, new_card, "old card", "new card", n=0, lineterm=""):
        click.echo(printable(line))


def _change(old: Any, new: Any) -> str:
    return f"{printable(old)} -> {printable(new)}"


def _inputs_change(old: Any, new: Any) -> str:
    old, new = (names if isinstance(names, list) else [] for names in (old, new))
    parts = []
    for verb, names in (("adds", {*new} - {*old}), ("drops", {*old} - {*new})):
        if names:
            few = len(names) <= MAX_NAMES_LISTED
            parts.append(f"{verb} {printable(sorted(names)) if few else f'{len(names)} features'}")
    return ", ".join(parts) or "reordered"
