"""`dolor enrol`."""

from pathlib import Path

import click

from dolor.commands.options import PATH
from dolor.device.enrol import take_enrolment
from dolor.machine import SYSTEM_FOLDER, refusing_os_errors, systemctl
from dolor.protocol.enrolment import SETTINGS, SUFFIX


@click.command()
@click.argument("path", metavar="FILE", type=PATH)
@click.option("--config", "config_path", type=PATH, default=SYSTEM_FOLDER / SETTINGS)
@click.option("--delete", is_flag=True, help="Then wipe FILE, which holds the bed's key.")
@click.option("--replace", is_flag=True, help="Even if it is another bed, or another ward's.")
@click.option("--restart/--no-restart", default=True, help="Restart the installed service.")
def command(path: Path, config_path: Path, delete: bool, replace: bool, restart: bool) -> None:
    """Give this device its name, broker and certificate, and keep its other settings.

    FILE comes from `dolor ward enrol` or `dolor ward renew`. It may be a folder that holds one.
    """
    found = sorted(path.glob(f"[!.]*{SUFFIX}")) if path.is_dir() else [path]
    if len(found) != 1:
        raise click.UsageError(f"{path} holds {len(found)} *{SUFFIX} files, and a device takes one")
    installed = config_path.absolute().parent == SYSTEM_FOLDER
    with refusing_os_errors():
        owner = "dolor" if installed else None
        config = take_enrolment(found[0], config_path, owner, delete, replace)
        if installed and restart:
            systemctl("restart", "dolor")
    click.echo(f"This device is {config.bed.id}, and reports to {config.mqtt.broker}.")
