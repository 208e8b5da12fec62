"""Roll a bundle out to real agents through a real Mosquitto, and check where each one ends.

One bed is offline until the rest have finished, and one fails its self-test: its memory budget is
too small. The sensors are a simulated muscle signal. Run it as `python -m benchmarks.rollout`.
"""

import tempfile
import time
from pathlib import Path

import click

from dolor.core.bundle.codec import load_bundle
from tests.support.agents import Agents, results_of
from tests.support.broker import Broker, wait_until
from tests.support.updating import make_bundle, stump


@click.command()
@click.option("--beds", "count", type=click.IntRange(4), default=20, show_default=True)
@click.option("--shadow", "shadow_s", type=click.IntRange(1), default=10, show_default=True)
@click.option("--watch", "watch_s", type=click.IntRange(0), default=5, show_default=True)
def main(count: int, shadow_s: int, watch_s: int) -> None:
    beds = [f"bed{number:03}" for number in range(1, count + 1)]
    *sound, failing, absent = beds
    with (
        tempfile.TemporaryDirectory() as name,
        Broker(Path(name) / "broker", secure=True) as broker,
        Agents(Path(name), broker) as agents,
    ):
        for bed in beds:
            agents.add(bed, shadow_s=shadow_s, max_memory_mib=1 if bed == failing else 200)
        default, path = load_bundle(), Path(name) / "new.dolor"
        heads = [head for head in default.heads if "emg" not in head.spec.sensors]
        content = make_bundle(3, *heads, stump(), face_model=default.face_model)
        path.write_bytes(agents.devices[absent].signed(content))
        agents.start(*sound, failing)

        started_s = time.monotonic()
        options = "--all", "--bed", absent, "--watch", watch_s, "--max-failures", 1
        deploy = agents.deploy(path, *options)
        for bed in sound:
            wait_until(lambda bed=bed: agents.devices[bed].state.active.label == "ward-3", 900)
        online_s = time.monotonic() - started_s
        agents.start(absent)
        results = results_of(deploy)
        total_s = time.monotonic() - started_s
        wait_until(lambda: agents.scoring_with(absent) == "ward-3")

        fleet, right, gaps = agents.fleet(), 0, 0
        for bed in beds:
            stage, model = ("failed", "ward-2") if bed == failing else ("done", "ward-3")
            found = results[bed]["stage"], fleet[bed]["model"], agents.scoring_with(bed)
            right += found == (stage, model, model) and fleet[bed]["health"] == "ok"
            gaps += len(agents.gaps(bed))
            role = "canary" if results[bed]["canary"] else ""
            click.echo(
                f"{bed} {role:6} {found[0]:6} {fleet[bed]['health']} {results[bed]['detail']}"
            )
        alerts = len(agents.heard.messages("alert", event="raised"))
    click.echo(
        f"{right} of {count} beds in the right state; {gaps} seconds missed; {alerts} alerts"
    )
    click.echo(
        f"{len(content) / 1e6:.1f} MB: online beds in {online_s:.0f} s, all in {total_s:.0f} s"
    )
    raise SystemExit(right != count or gaps > 0)


if __name__ == "__main__":
    main()
