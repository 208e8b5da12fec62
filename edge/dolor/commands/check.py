"""`dolor check`."""

import logging
import math
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from dolor.commands.options import CONFIG_OPTION
from dolor.config import Config, load_config
from dolor.core.errors import InputError
from dolor.core.monitor import Monitor
from dolor.device.check import board
from dolor.device.check.broker import check_broker
from dolor.device.check.findings import Finding, judge
from dolor.device.check.mounting import Observation
from dolor.device.check.outputs import check_outputs
from dolor.device.feed import open_feed, require_sensor
from dolor.device.updates.store import ModelStore

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}


@click.command()
@CONFIG_OPTION
@click.option(
    "--seconds",
    type=click.IntRange(7, 600),
    default=10,
    show_default=True,
    help="How long to watch the sensors.",
)
@click.option("--preview", is_flag=True, help="First show the picture in the terminal, to aim by.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object for each finding.")
def command(config_path: Path, seconds: int, preview: bool, as_json: bool) -> None:
    """Check the mounting, wiring and settings of a device. Nothing is stored.

    It needs the sensors to itself, so stop the service first. The exit status is 1 if a check
    fails.
    """
    logging.getLogger("dolor").setLevel(logging.ERROR)  # the findings say it all
    config = load_config(config_path)
    require_sensor(config, config_path)
    if preview and config.camera is None:
        raise InputError(f"{config_path}: --preview needs a [camera] table")
    if preview and not sys.stderr.isatty():
        raise InputError("--preview: standard error is not a terminal, so it might be stored")
    failed = False
    for finding in _findings(config, config_path, seconds, preview):
        failed |= finding.verdict == "fail"
        click.echo(msgspec.json.encode(finding) if as_json else _line(finding))
    raise SystemExit(failed)


def _findings(config: Config, path: Path, seconds: int, preview: bool) -> Iterator[Finding]:
    yield Finding("config", "ok", f"bed {config.bed.id}, profile {config.bed.profile}")
    yield from board.check_permissions(config)
    yield from board.check_clock()
    yield from check_broker(config)
    yield from check_outputs(config)
    try:
        store = ModelStore(config.device.state_path, config.models.trusted_keys)
        _, bundle, fault = store.first_working(store.read())
    except InputError as error:
        yield Finding("bundle", "fail", str(error), "let this user read it, or install dolor again")
        return
    if fault is not None:
        yield Finding("bundle", "fail", fault, "correct trusted_keys, or run dolor model rollback")
    populations = bundle.manifest.populations
    yield judge(
        "bundle",
        config.bed.profile in populations,
        f"{bundle.label}, for {', '.join(populations) or 'no population'}",
        f"every result will be marked unvalidated until a bundle lists {config.bed.profile}",
        "warn",
    )
    try:
        if preview:
            _aim(config, path, Monitor(bundle, config))
        with open_feed(config, path) as feed:
            observation = Observation(feed, Monitor(bundle, config))
            observation.watch(seconds)
            yield from observation.findings(config)
    except InputError as error:
        yield Finding("sensors", "fail", str(error), "stop the service, mend this, and check again")
    yield from board.check_throttling()  # last, when the board has been at work


def _aim(config: Config, path: Path, monitor: Monitor) -> None:
    from dolor.device.check.preview import PERIOD_S, open_preview

    with open_feed(config, path, PERIOD_S) as feed, open_preview() as show:
        before = signal.signal(signal.SIGINT, lambda *_: feed.stop())
        Observation(feed, monitor).watch(math.inf, show)
        signal.signal(signal.SIGINT, before)


def _line(finding: Finding) -> str:
    verdict = click.style(f"{finding.verdict:4}", _COLOURS[finding.verdict])
    line = f"{verdict}  {finding.check:12}  {finding.found}"
    return line if finding.fix is None else f"{line}\n{'fix:':>19} {finding.fix}"
