"""`dolor model`: the bed's own way to change models. A running service follows within a second."""

import os
from collections.abc import Callable
from pathlib import Path

import click
import msgspec

from dolor.commands.options import CONFIG_OPTION, PATH
from dolor.config import Config, load_config
from dolor.core.bundle import archive
from dolor.core.errors import InputError
from dolor.device.updates.install import install
from dolor.device.updates.store import ModelStore
from dolor.protocol.models import State
from dolor.protocol.orders import report_of
from dolor.protocol.verdict import describe, disagreement_lines


@click.group()
def command() -> None:
    """Install, promote or roll back a model on this device."""


@command.command("install")
@click.argument("bundle", type=PATH)
@CONFIG_OPTION
@click.option("--hold", is_flag=True, help="Stay in shadow until `dolor model promote`.")
@click.option("--allow-older", is_flag=True, help="Take an older or rolled-back version.")
def install_command(bundle: Path, config_path: Path, hold: bool, allow_older: bool) -> None:
    """Check a signed bundle and run it in shadow. It takes over if that run goes well."""
    content = archive.read_file(bundle)
    config = load_config(config_path)
    store = _own_store(config)
    install(content, str(bundle), store, config, "hold" if hold else "after_shadow", allow_older)
    _show(store.read())


@command.command()
@CONFIG_OPTION
@click.option("--json", "as_json", is_flag=True, help="Print the report that MQTT carries.")
def status(config_path: Path, as_json: bool) -> None:
    """Show both slots, the shadow run and the last change."""
    store = _store(load_config(config_path))
    state = store.read()
    running, fault = store.first_working(state)[1:]
    if as_json:
        click.echo(msgspec.json.encode(report_of(state, running.label, fault)))
    else:
        _show(state)
        if fault:
            click.echo(f"fault     {fault}; {running.label} stands in")


@command.command()
@CONFIG_OPTION
@click.option("--skip-shadow", is_flag=True, help="Do not wait for the shadow run to end.")
def promote(config_path: Path, skip_shadow: bool) -> None:
    """Switch to the model in shadow, at the first moment outside an episode."""
    _change(config_path, lambda state: state.approve(skip_shadow))


@command.command()
@CONFIG_OPTION
def discard(config_path: Path) -> None:
    """Drop the model in shadow."""
    _change(config_path, lambda state: state.discard("ordered at the bed"))


@command.command()
@CONFIG_OPTION
def rollback(config_path: Path) -> None:
    """Go back to the previous model at once."""
    _change(config_path, lambda state: state.roll_back("ordered at the bed"))


def _store(config: Config) -> ModelStore:
    return ModelStore(config.device.state_path, config.models.trusted_keys)


def _own_store(config: Config) -> ModelStore:
    """Return the store, unless the service could not use the files that this user would write."""
    store = _store(config)
    folder = store.folder.parent
    if os.path.exists(folder) and (owner := folder.stat().st_uid) != os.geteuid():  # noqa: PTH110
        raise InputError(f"{folder}: another user's, so run this with sudo -u '#{owner}'")
    return store


def _change(config_path: Path, change: Callable[[State], None]) -> None:
    with _own_store(load_config(config_path)).edit() as state:
        change(state)
    _show(state)


def _show(state: State) -> None:
    click.echo(f"active    {state.active.label}{' (on probation)' * state.on_probation}")
    click.echo(f"previous  {state.previous.label if state.previous else '-'}")
    if candidate := state.candidate:
        click.echo(f"shadow    {candidate.model.label}: {describe(candidate.shadow)}")
        click.echo(f"          {candidate.prospect}")
        for line in disagreement_lines(candidate.shadow):
            click.echo(f"          {line}")
    if state.last:
        click.echo(f"last      {state.last}")
