"""Kill the ward at random while its receivers go down, hang, refuse and drop the line.

Run from the repository: python -m benchmarks.outbound_kills
"""

import tempfile
from pathlib import Path

import click

from tests.support import ordeal
from tests.support.broker import Broker


@click.command(help=__doc__)
@click.option("--kills", default=200, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(kills: int, seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        tallies = ordeal.run(Path(folder), broker, kills, seed)
    for name, tally in tallies.items():
        click.echo(
            f"{name}: of {tally.expected}, {tally.missing} missing, {tally.repeats} repeats under "
            f"the same id, {tally.doubled} twice after de-duplication"
        )
    raise SystemExit(any(tally.missing or tally.doubled for tally in tallies.values()))


if __name__ == "__main__":
    main()
