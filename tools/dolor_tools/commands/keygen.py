"""`dolor-tools keygen`."""

from pathlib import Path

import click

from dolor.commands.options import PATH
from dolor.core.bundle.signing import generate_key, key_id


@click.command()
@click.option("--out", required=True, type=PATH, metavar="KEY")
def command(out: Path) -> None:
    """Make an Ed25519 signing key: KEY, to keep secret, and KEY.pub, for the beds to trust."""
    click.echo(f"key {key_id(generate_key(out))}: {out} is secret, and {out}.pub goes on the beds")
