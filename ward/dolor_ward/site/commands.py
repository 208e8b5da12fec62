"""`dolor ward init`, `enrol`, `renew`, `revoke` and `certificates`."""

import os
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dolor.core.errors import InputError
from dolor.core.profiles import PROFILES
from dolor.machine import SYSTEM_FOLDER, put, refusing_os_errors, systemctl
from dolor.protocol.enrolment import SUFFIX, Enrolment
from dolor.protocol.expiry import expiry_words, is_due
from dolor_ward.accounts import Accounts
from dolor_ward.database import Database
from dolor_ward.site.register import CLIENT_ROLES, ClientRole

if TYPE_CHECKING:
    from dolor_ward.site.site import Site

PORT = click.IntRange(1, 65535)
OUT_OPTION = click.option(
    "--out", type=Path, default=Path(), metavar="FOLDER", help="Where the files go. [default: .]"
)


def ask_password() -> str:
    if sys.stdin.isatty():
        return click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    return sys.stdin.readline().rstrip("\r\n")


@click.command()
@click.option("--host", "hosts", multiple=True, help="This machine's name or address on the ward.")
@click.option("--admin", metavar="NAME", help="The first user. The password is asked for.")
@click.option("--name", help="The ward's name on its page.")
@click.option("--adopt", type=Path, metavar="FOLDER", help="Keep the authority made there by hand.")
@click.option("--broker-port", type=PORT, help="[default: 8883]")
@click.option("--page-port", type=PORT, help="[default: 8470]")
def init(
    hosts: tuple[str, ...],
    admin: str | None,
    name: str | None,
    adopt: Path | None,
    broker_port: int | None,
    page_port: int | None,
) -> None:
    """Make a ward: its authority, broker, page and first admin.

    It is safe to run again, and keeps the authority, the users and your own settings.
    """
    site = _site()
    if name is not None and not 0 < len(name) <= 64:
        raise click.BadParameter("a ward's name has 1 to 64 characters", param_hint="--name")
    with site.changing(may_be_new=True):
        site.config()  # a mistake in it is met before anything is written
        if broker_port not in (None, site.register.broker_port) and site.exists:
            raise InputError(f"the beds know the broker on port {site.register.broker_port}")
        site.register.broker_port = broker_port or site.register.broker_port
        site.set_authority(hosts, adopt)
        site.renew_own()
        if site.has_page:
            site.write_settings(name, page_port)
    if not site.has_page:
        _restart(site, "mosquitto")
        click.echo(
            f"The broker is ready. There is no {site.config_path}, so the page is left alone."
        )
        return
    _make_admin(site, admin)
    if site.installed:
        systemctl("restart", *site.units)
    click.echo(f"The ward's page: https://{site.host}:{site.config().server.port}")
    click.echo(f"For its browsers to trust: {site.authority_path}")
    if not site.installed:
        click.echo(f"To start it: mosquitto -c {site.broker_config}")
        click.echo(f"        and: dolor ward --config {site.config_path}")
        if os.geteuid() == 0:
            click.echo(
                "WARNING: Mosquitto gives up root before it reads its key. Give "
                f"{site.broker_folder} to the user mosquitto, or make the ward as another user.",
                err=True,
            )


@click.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option("--role", type=click.Choice(CLIENT_ROLES), help="[default: bed, or the role named]")
@click.option(
    "--camera",
    type=click.Choice(["picamera2", "usb", "jetson", "simulated"]),
    default="picamera2",
    show_default=True,
)
@click.option("--profile", type=click.Choice(list(PROFILES)), default="adult", show_default=True)
@OUT_OPTION
def enrol(
    names: tuple[str, ...], role: ClientRole | None, camera: str, profile: str, out: Path
) -> None:
    """Give each bed or integration its name, and write the one file that it needs."""
    site = _site()
    with site.changing():
        site.config()
        made = [site.enrol(name, role, camera, profile) for name in names]
        _hand_over(made, out)
        current = site.register.current()
        if beds := [name for name in names if current[name].role == "bed"]:
            site.list_beds(beds)
    if site.installed:
        systemctl("try-reload-or-restart", "mosquitto")
        if beds and site.has_page:
            systemctl("try-restart", "dolor-ward")
    else:
        _restart(site, *site.units)


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@OUT_OPTION
def renew(names: tuple[str, ...], out: Path) -> None:
    """Write a new file for each NAME. With none, renew the server's own certificates."""
    site = _site()
    with site.changing():
        if names:
            _hand_over([site.renew(name) for name in dict.fromkeys(names)], out)
        else:
            site.renew_own()
    if not names:
        _restart(site, *site.units)
        click.echo(f"Renewed: {', '.join(site.own_names)}.")


@click.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
def revoke(names: tuple[str, ...]) -> None:
    """Lock out every certificate that NAME has had, and free the name."""
    site = _site()
    with site.changing():
        listed = site.config().beds
        for name in dict.fromkeys(names):
            site.revoke(name)
    _restart(site, "mosquitto")  # only a restart ends a connection that is open
    for name in dict.fromkeys(names):
        stays = ' It shows as "Not monitored" until you enrol it again or take it out of [beds].'
        click.echo(f"{name} is revoked.{stays * (name in listed)}")


@click.command()
def certificates() -> None:
    """List what is enrolled, with the first to expire first."""
    site, now = _site(), time.time()
    if not site.exists:
        raise InputError(f"{site.folder}: no ward here yet; `dolor ward init` makes one")
    for issued in sorted(site.register.current().values(), key=lambda each: each.expires):
        due = "\trenew it" * is_due(issued.expires, now)
        click.echo(f"{issued.name}\t{issued.role}\t{expiry_words(issued.expires, now)}{due}")


COMMANDS = (init, enrol, renew, revoke, certificates)


def _site() -> "Site":
    from dolor_ward.site.site import Site

    return Site(click.get_current_context().obj or SYSTEM_FOLDER / "ward.toml")


def _hand_over(made: Sequence[Enrolment], out: Path) -> None:
    """Write the files for whoever ran sudo, who has to copy them."""
    caller = os.environ.get("SUDO_USER") if os.geteuid() == 0 else None
    for enrolment in made:
        path = out / f"{enrolment.name}{SUFFIX}"
        put(path, enrolment.pack(), 0o600)
        if caller:
            with suppress(PermissionError):  # a card's boot partition has no owners
                shutil.chown(path, caller)
        click.echo(path)


def _make_admin(site: "Site", name: str | None) -> None:
    path = Path(site.config().ward.database)
    with refusing_os_errors(), site.as_the_service(), closing(Database(path)) as database:
        accounts = Accounts(database)
        if name and all(user.name.lower() != name.strip().lower() for user in accounts.users()):
            accounts.add(name, "admin", ask_password())
        if not accounts.users():
            click.echo("WARNING: nobody can sign in yet. Run this again with --admin.", err=True)


def _restart(site: "Site", *units: str) -> None:
    if site.installed:
        systemctl("restart", *units)
    else:
        click.echo(f"If {' or '.join(units)} is running, restart it.", err=True)
