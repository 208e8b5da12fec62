"""`dolor ward backup` and `dolor ward restore`."""

from contextlib import closing
from pathlib import Path

import click

from dolor.core.errors import InputError
from dolor_ward.database import Database
from dolor_ward.settings import WardConfig, load_ward_config
from dolor_ward.storage import repair
from dolor_ward.storage.backups import Backups, backup_folder, list_backups


def named_config(context: click.Context) -> WardConfig:
    if context.obj is None:
        raise click.UsageError("name the ward's settings first: dolor ward --config FILE ...")
    return load_ward_config(context.obj)


@click.command()
@click.pass_context
def backup(context: click.Context) -> None:
    """Back the database up now, and print where. The ward may be running."""
    settings = named_config(context).ward
    with closing(Database(Path(settings.database))) as database:
        click.echo(Backups(database, settings).make())


@click.command()
@click.argument("file", type=Path, required=False)
@click.pass_context
def restore(context: click.Context, file: Path | None) -> None:
    """Put back FILE, or the newest backup. Stop the ward first. What it replaces is kept."""
    settings = named_config(context).ward
    path = Path(settings.database)
    if (file := file or next(iter(list_backups(path, settings)), None)) is None:
        raise InputError(f"{backup_folder(path, settings)}: there is no backup here")
    repair.restore(path, file)
    click.echo(f"{path}: restored from {file}. Everyone must sign in again.")
