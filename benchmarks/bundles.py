"""Time loading the packaged bundle, and `dolor verify` on it and on each kind of bad bundle.

Run it as `python -m benchmarks.bundles`. All times are processor time.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from dolor.core.bundle.codec import load_bundle
from dolor_models import DEFAULT_BUNDLE
from tests.core.test_bundle import UNSOUND
from tests.support.updating import Device


def verify(device: Device, content: bytes) -> tuple[int, float]:
    """Return the whole command's exit status and seconds."""
    path = device.folder / "new.dolor"
    path.write_bytes(content)
    command = [sys.executable, "-m", "dolor", "verify", str(path), "--trust", f"{device.key}.pub"]
    before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    status = subprocess.run(command, capture_output=True).returncode
    return status, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s


@click.command()
@click.option("--loads", type=click.IntRange(1), default=20, show_default=True)
def main(loads: int) -> None:
    times_s = []
    for _ in range(loads):
        started_s = time.thread_time()
        load_bundle()
        times_s.append(time.thread_time() - started_s)
    default = DEFAULT_BUNDLE.read_bytes()
    click.echo(f"load_bundle: {statistics.median(times_s) * 1e3:.0f} ms, {len(default)} bytes")
    with tempfile.TemporaryDirectory() as name:
        device = Device(Path(name) / "ours")
        good = device.signed(default)
        click.echo("verify, sound: exit {}, {:.2f} s".format(*verify(device, good)))
        bad = [default, Device(Path(name) / "theirs").signed(default), b"X" + good[1:], good[:-9]]
        bad += [device.signed(make()) for make in UNSOUND.values()]
        statuses, costs_s = zip(*(verify(device, content) for content in bad), strict=True)
    click.echo(
        f"verify, bad: {statuses.count(2)} of {len(bad)} exit 2, at most {max(costs_s):.2f} s"
    )


if __name__ == "__main__":
    main()
