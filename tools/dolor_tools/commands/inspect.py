"""`dolor-tools inspect`."""

import json
from pathlib import Path

import click

from dolor.commands.options import PATH
from dolor_tools.fleet.contents import describe_bundle, flatten, is_headline, printable

MAX_INPUTS_LISTED = 4


@click.command()
@click.argument("bundle", required=False, type=PATH)
@click.option("--card", is_flag=True, help="Print the model card, with the results.")
@click.option("--json", "as_json", is_flag=True, help="Print all of it as one JSON object.")
def command(bundle: Path | None, card: bool, as_json: bool) -> None:
    """Show what a bundle holds. With no BUNDLE, show the packaged default."""
    contents = describe_bundle(bundle)
    if as_json:
        click.echo(json.dumps(contents))
        return
    card_lines = contents.pop("card").expandtabs().splitlines()
    if card:
        click.echo("\n".join(map(printable, card_lines)))
        return
    for head in contents["heads"].values():
        if len(head["inputs"]) > MAX_INPUTS_LISTED:
            head["inputs"] = f"{len(head['inputs'])} features"
    for name, value in flatten(contents):
        if is_headline(name):
            click.echo(f"{printable(name):<36} {printable(value)}")
