"""`dolor-tools deploy`."""

import logging
import math
import time
from pathlib import Path
from typing import Any

import click
import msgspec

from dolor.commands.options import PATH, check_bed_id
from dolor.core.bundle import archive, signing
from dolor.core.bundle.codec import as_input_error, decode_bundle
from dolor.core.bundle.trailer import read_trailer
from dolor.core.errors import InputError
from dolor.protocol.verdict import disagreement_lines
from dolor_tools.commands.fleet import broker_options, broker_settings
from dolor_tools.fleet.beds import Fleet
from dolor_tools.fleet.contents import printable
from dolor_tools.fleet.rollout import Plan, Rollout

LISTEN_S = 0.5
SECONDS = click.FloatRange(min=0)

log = logging.getLogger(__name__)


@click.command()
@click.argument("bundle_path", metavar="BUNDLE", type=PATH)
@broker_options
@click.option("--bed", "beds", multiple=True, metavar="ID", help="A bed to update.")
@click.option("--all", "every_bed", is_flag=True, help="Every bed that has reported its models.")
@click.option(
    "--canary", "canaries", multiple=True, metavar="ID", help="Goes first. [default: a tenth]"
)
@click.option(
    "--watch",
    "watch_s",
    type=SECONDS,
    default=600,
    show_default=True,
    help="Seconds that the canaries run it before the rest get it.",
)
@click.option(
    "--max-failures",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    help="Beds past the canaries that may fail without stopping it.",
)
@click.option("--timeout", "timeout_s", type=SECONDS, help="Seconds to wait. [default: no limit]")
@click.option("--hold", is_flag=True, help="Only run it in shadow, and say when it disagreed.")
@click.option("--accept-change", is_flag=True, help="Promote whatever the shadow runs show.")
@click.option("--skip-shadow", is_flag=True, help="Do not wait for the shadow runs to end.")
@click.option("--allow-older", is_flag=True, help="Install an older or rolled-back version.")
@click.option("--rollback", is_flag=True, help="Take BUNDLE off the beds instead.")
@click.option("--json", "as_json", is_flag=True, help="Print one object for each bed.")
def command(
    bundle_path: Path,
    config: Path | None,
    broker: str | None,
    beds: tuple[str, ...],
    every_bed: bool,
    canaries: tuple[str, ...],
    timeout_s: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Roll a signed bundle out: to the canaries first, then to the rest.

    It waits for beds that are offline. Run it again to resume after an interruption. The exit
    status is 0 if every bed is done or, with --hold, held; and 1 if one is not.
    """
    if options["hold"] and (options["rollback"] or options["accept_change"] or canaries):
        raise click.UsageError("--hold does not go with --rollback, --accept-change or --canary")
    content = archive.read_file(bundle_path)
    with as_input_error(bundle_path):
        trailer = read_trailer(content)
        signing.check_signature(content, {trailer.public_key} if trailer else ())
        personal_bed = decode_bundle(content).manifest.personal_bed
    named = {*beds, *canaries}
    for bed in named:
        check_bed_id(bed)
    if personal_bed and (every_bed or named - {personal_bed}):
        raise InputError(f"{bundle_path}: fitted to the patient of bed {personal_bed} alone")
    if not (beds or every_bed):
        raise click.UsageError("name the beds with --bed, or give --all")
    settings = broker_settings(config, broker)
    with Fleet(settings) as fleet:
        if every_bed:
            named |= {bed for bed, view in fleet.beds.items() if view.report}
        if not named:
            raise InputError(f"{settings.broker}: no bed has reported its models there")
        rollout = Rollout(content, Plan(sorted(named), canaries, **options))
        try:
            _drive(rollout, fleet, math.inf if timeout_s is None else timeout_s)
        finally:
            _show(rollout, as_json)
    held = rollout.beds_at("held")
    if held:
        promoting = "no --hold" if options["hold"] else "--accept-change"
        click.echo(
            f"It stays in shadow on {len(held)} of {len(named)} beds. To promote it, run this with "
            f"{promoting}; to drop it, with --rollback.",
            err=True,
        )
    if rollout.stopped:
        raise click.ClickException(
            f"stopped: {printable(rollout.stopped)}. "
            "Beds that are done keep it until this is run with --rollback."
        )
    if left := len(named) - len(rollout.beds_at("done")) - len(held) * options["hold"]:
        raise click.ClickException(f"{left} of {len(named)} beds are not done")


def _drive(rollout: Rollout, fleet: Fleet, timeout_s: float) -> None:
    deadline_s = time.monotonic() + timeout_s
    while True:
        before = dict(rollout.progress)
        for bed, order in rollout.step(fleet.beds, time.monotonic()):
            fleet.send(bed, order)
        for bed in rollout.progress:
            if rollout.progress[bed] != before[bed]:
                log.info("%s", _line(rollout, bed))
        if rollout.finished or time.monotonic() >= deadline_s:
            return
        fleet.listen(LISTEN_S)


def _show(rollout: Rollout, as_json: bool) -> None:
    for bed, (stage, detail) in rollout.progress.items():
        result = {"bed": bed, "canary": bed in rollout.canaries, "stage": stage, "detail": detail}
        run = rollout.runs.get(bed)
        if as_json:
            click.echo(msgspec.json.encode({**result, "shadow": run}))
        else:
            times = disagreement_lines(run) if run and stage in ("shadow", "held") else []
            click.echo("\n  ".join([_line(rollout, bed), *times]))


def _line(rollout: Rollout, bed: str) -> str:
    stage, detail = rollout.progress[bed]
    canary = " (canary)" if bed in rollout.canaries else ""
    return printable(f"{bed}{canary}: {stage}{detail and ', '}{detail}")
