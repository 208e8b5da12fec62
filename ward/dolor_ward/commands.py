"""`dolor ward`: serve the nurses' page, and manage its users, exports and labels."""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dolor.core.errors import InputError
from dolor.files import write_atomically
from dolor_ward.accounts import ROLES, Accounts, Role
from dolor_ward.database import Database
from dolor_ward.settings import WardConfig
from dolor_ward.site.commands import COMMANDS, ask_password
from dolor_ward.storage.commands import backup, named_config, restore
from dolor_ward.storage.repair import repair_if_damaged

if TYPE_CHECKING:
    from dolor_ward.downloads import Format, Period


@contextmanager
def _opened(context: click.Context) -> Iterator[tuple[WardConfig, Database]]:
    config = named_config(context)
    with closing(Database(Path(config.ward.database))) as database:
        try:
            yield config, database
        except sqlite3.Error as error:
            raise InputError(f"{database.path}: {error}") from None


@contextmanager
def _accounts(context: click.Context) -> Iterator[Accounts]:
    with _opened(context) as (_, database):
        yield Accounts(database)


@click.group(invoke_without_command=True)
@click.option("--config", "path", type=Path, metavar="FILE", help="The ward's TOML file.")
@click.pass_context
def command(context: click.Context, path: Path | None) -> None:
    """Serve the nurses' page, or run one of the commands below."""
    context.obj = path
    if context.invoked_subcommand:
        return
    from dolor_ward.server import Server
    from dolor_ward.station import Station
    from dolor_ward.web.app import make_app

    settings = named_config(context).ward
    repair_if_damaged(Path(settings.database), settings)
    with _opened(context) as (config, database):
        server = Server(make_app(Station(config, database)), config.server)
        if not Accounts(database).users():
            advice = f"dolor ward --config {path} user add NAME --role admin"
            click.echo(f"WARNING: nobody can sign in yet. Add someone: {advice}", err=True)
        server.serve_until_stopped()


for other in (backup, restore, *COMMANDS):
    command.add_command(other)


@command.group()
def user() -> None:
    """Manage who can sign in. Changes apply to a running ward at once."""


@user.command()
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), required=True)
@click.pass_context
def add(context: click.Context, name: str, role: Role) -> None:
    """Add a user. The password is asked for, or is the first line of standard input."""
    with _accounts(context) as accounts:
        accounts.add(name, role, ask_password())


@user.command()
@click.argument("name")
@click.pass_context
def password(context: click.Context, name: str) -> None:
    """Set a new password, and sign the user out everywhere."""
    with _accounts(context) as accounts:
        accounts.set_password(name, ask_password())


@user.command()
@click.argument("name")
@click.argument("new_role", type=click.Choice(ROLES))
@click.pass_context
def role(context: click.Context, name: str, new_role: Role) -> None:
    """Change a user's role."""
    with _accounts(context) as accounts:
        accounts.set_role(name, new_role)


@user.command()
@click.argument("name")
@click.pass_context
def remove(context: click.Context, name: str) -> None:
    """Remove a user. What they did stays in the history."""
    with _accounts(context) as accounts:
        accounts.remove(name)


@user.command("list")
@click.pass_context
def list_users(context: click.Context) -> None:
    """List the users and their roles."""
    with _accounts(context) as accounts:
        for found in accounts.users():
            click.echo(f"{found.name}\t{found.role}")


@command.command()
@click.option("--bed", required=True, metavar="ID")
@click.option("--format", "kind", type=click.Choice(("csv", "fhir", "marks")), default="csv")
@click.option(
    "--period",
    type=click.Choice(("all", "stay", "shift")),
    default="all",
    help="All that is kept (the default), or the current patient's stay or shift.",
)
@click.option("--stay", metavar="ID", help="One whole stay, by the id in the CSV.")
@click.pass_context
def export(
    context: click.Context, bed: str, kind: "Format", period: "Period", stay: str | None
) -> None:
    """Write a bed's history to standard output, as its page exports it."""
    from dolor_ward.downloads import export_chunks
    from dolor_ward.history import History

    with _opened(context) as (config, database):
        try:
            chunks = export_chunks(History(database), config, bed, kind, period, stay)
        except InputError as error:
            raise InputError(f"{database.path}: {error}") from None
        sys.stdout.buffer.writelines(chunks)


@command.command()
@click.argument("folder", type=Path)
@click.option("--replace", is_flag=True, help="Overwrite a labels.csv that is already there.")
@click.pass_context
def labels(context: click.Context, folder: Path, replace: bool) -> None:
    """Write nurses' marks to FOLDER/labels.csv, for the `dolor record` folders under it."""
    from dolor_ward.exports import csv_chunks
    from dolor_ward.history import History
    from dolor_ward.labels import LABEL_COLUMNS, label_rows

    table = folder / "labels.csv"
    if table.exists() and not replace:
        raise InputError(f"{table}: already there; --replace overwrites it")
    with _opened(context) as (_, database):
        rows = list(label_rows(History(database), folder))
    if not rows:
        raise InputError(f"{folder}: no nurse's mark falls within these recordings")
    try:
        write_atomically(table, b"".join(csv_chunks(LABEL_COLUMNS, rows)))
    except OSError as error:
        raise InputError(f"{table}: {error.strerror}") from None
    click.echo(f"{table}: {len(rows)} labels")
