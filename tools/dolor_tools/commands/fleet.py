"""`dolor-tools fleet`."""

from collections.abc import Callable
from pathlib import Path

import click
import msgspec

from dolor.commands.options import PATH
from dolor.config import load_config
from dolor.protocol.orders import Report
from dolor.protocol.settings import MqttSettings
from dolor.protocol.verdict import describe
from dolor_tools.fleet.beds import BedView, Fleet
from dolor_tools.fleet.contents import printable


def broker_options(function: Callable[..., None]) -> Callable[..., None]:
    config_help = "A TOML file whose [mqtt] table has the broker and the engineer's credentials."
    config = click.option("--config", type=PATH, help=config_help)
    broker = click.option(
        "--broker", metavar="URL", help="mqtts://HOST:PORT, or mqtt:// on loopback."
    )
    return config(broker(function))


def broker_settings(config: Path | None, broker: str | None) -> MqttSettings:
    if config is None and broker is None:
        raise click.UsageError("name the broker with --broker or --config")
    settings = load_config(config).mqtt if config else MqttSettings()
    return settings.with_broker(broker) if broker else settings


@click.command()
@broker_options
@click.option("--json", "as_json", is_flag=True, help="Print one object for each bed.")
def command(config: Path | None, broker: str | None, as_json: bool) -> None:
    """List each bed's software, model, slots and health."""
    with Fleet(broker_settings(config, broker)) as fleet:
        beds = sorted(fleet.beds.items())
    if not beds:
        click.echo("The broker knows no bed, or does not let this account read them.", err=True)
    elif as_json:
        for bed, view in beds:
            stay = view.status.stay if view.status else None
            known: dict[str, object]
            known = {"bed": bed, "stay": stay, "online": view.online, "health": _health(view)}
            known |= {"software": _software(view), "model": _model(view), "slots": view.report}
            click.echo(msgspec.json.encode(known))
    else:
        rows = [["BED", "SOFTWARE", "MODEL", "KEY", "PREVIOUS", "HEALTH", "UPDATE"]]
        rows += [[printable(cell) for cell in _row(bed, view)] for bed, view in beds]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def _row(bed: str, view: BedView) -> list[str]:
    keys, previous, news = "", "", "unknown: no report, or not the deploy role"
    if report := view.report:
        signers = {report.keys.get(layer.digest, "?") for layer in report.active.layers}
        keys, news = ",".join(sorted(signers)), _news(report)
        previous = report.previous.label if report.previous else ""
    cells = bed, _software(view), _model(view), keys, previous, _health(view), news
    return [cell or "-" for cell in cells]


def _software(view: BedView) -> str:
    """Version 0.1 does not say."""
    return (view.status and view.status.software) or "-"


def _model(view: BedView) -> str | None:
    if view.report:
        return view.report.running
    return view.status.model if view.status else None


def _health(view: BedView) -> str:
    status = view.status
    if status is None or not view.online:
        return "offline"
    troubles = [
        alarm.reason for alarm in status.alarms if alarm.kind == "technical" and alarm.active
    ]
    if view.report and view.report.fault:
        troubles.append(view.report.fault)
    if status.state == "cannot_assess":
        troubles.append(f"cannot assess: {status.reason}")
    if not status.intended:
        troubles.append(f"unvalidated for {status.profile}")
    return "; ".join(troubles) or "ok"


def _news(report: Report) -> str:
    transfer, candidate = report.transfer, report.candidate
    if transfer and transfer.phase in ("receiving", "checking"):
        return f"{transfer.phase} a bundle: {transfer.received / max(transfer.size, 1):.0%}"
    if candidate:
        return (
            f"{candidate.model.label} in shadow, {describe(candidate.shadow)}; {candidate.prospect}"
        )
    return f"{report.last or '-'}{' (on probation)' * report.on_probation}"
