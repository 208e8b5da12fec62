"""Time `dolor replay --features` and `dolor-tools beats` on each signal format, short and long.

The files are simulated: three signals at 512 Hz.
"""

import gzip
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import pyedflib.highlevel
import wfdb

from dolor.core.records import SIGNALS
from dolor.demo.simulation.signals import SimulatedSignals
from dolor_tools.bench.processes import run_measured

RATE_HZ, LONGER = 512, 10
UNITS = ["uS", "mV", "mV"]


def write_files(folder: Path, seconds: int) -> None:
    folder.mkdir()
    signals = np.array([b.values for b in SimulatedSignals(0, RATE_HZ).blocks(0, seconds, 0.3)])
    times_s = np.arange(signals.shape[1]) / RATE_HZ
    rows = [f"{eda:.6f},{ecg:.6f},{emg:.6f}\n" for eda, ecg, emg in signals.T.tolist()]

    def table(stamps: list[str], rows: list[str]) -> bytes:
        return ("time,eda,ecg,emg\n" + "".join(map("{},{}".format, stamps, rows))).encode()

    stamps = [f"{time_s:.6f}" for time_s in times_s.tolist()]
    dates = np.datetime64("2025-01-01") + (1e6 * times_s).astype("timedelta64[us]")
    plain = table(stamps, rows)
    tables = {
        "plain.csv": plain,
        "plain.csv.gz": gzip.compress(plain, 1),
        "decimal-comma.csv": plain.replace(b",", b";").replace(b".", b","),
        "dates.csv": table(dates.astype(str).tolist(), rows),
    }
    for name, mark in ("empty-cells.csv", ""), ("NA-cells.csv", "NA"):
        sparse = [mark + row[row.index(",") :] if i % 16 else row for i, row in enumerate(rows)]
        tables[name] = table(stamps, sparse)
    for name, content in tables.items():
        (folder / name).write_bytes(content)
    headers = [
        pyedflib.highlevel.make_signal_header(name, unit, RATE_HZ, -50, 50)
        for name, unit in zip(SIGNALS, UNITS, strict=True)
    ]
    pyedflib.highlevel.write_edf(str(folder / "record.edf"), signals, headers)
    wfdb.wrsamp(
        "record", RATE_HZ, UNITS, list(SIGNALS), signals.T, fmt=["16"] * 3, write_dir=folder
    )


def cost(*arguments: str | Path) -> str:
    used, _ = run_measured(sys.executable, "-m", *arguments)
    return f"{used.cpu_s:6.2f} s {used.peak_mib:6.1f} MiB"


@click.command(help=__doc__)
@click.option("--seconds", default=200, help="The short input's length; the long one is ten times.")
def main(seconds: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folders = Path(name, "short"), Path(name, "long")
        write_files(folders[0], seconds)
        write_files(folders[1], LONGER * seconds)
        click.echo(f"CPU and peak memory of the whole process, on {seconds} s and {LONGER}x that")
        names = sorted(path.name for path in folders[0].iterdir() if path.suffix != ".dat")
        jobs = [(("dolor", "replay", "--features", "--signals"), name) for name in names]
        for command, file in [*jobs, (("dolor_tools", "beats", "--json"), "plain.csv")]:
            costs = "   ".join(cost(*command, folder / file) for folder in folders)
            click.echo(f"{command[1]:<7}{file:<18}{costs}")


if __name__ == "__main__":
    main()
