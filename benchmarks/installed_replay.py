"""Install the last commit with no extras, from a wheel and from a git URL, and replay with each.

Each install gets a new virtual environment outside the checkout. It needs the package index.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import cv2
import numpy as np

from dolor.core.records import Frame, SignalBlock
from dolor.demo.simulation.patient import FRAMES_PER_S, HEIGHT_PX, WIDTH_PX, SimulatedPatient

CHECKOUT = Path(__file__).resolve().parents[1]
SECONDS = 60


def write_inputs(folder: Path) -> None:
    codec, size = cv2.VideoWriter.fourcc(*"mp4v"), (WIDTH_PX, HEIGHT_PX)
    video = cv2.VideoWriter(str(folder / "face.mp4"), codec, FRAMES_PER_S, size)
    blocks = []
    for sample in SimulatedPatient(script=(("calm", 36), ("pain", 24))).samples(SECONDS):
        if isinstance(sample, Frame):
            video.write(cv2.cvtColor(sample.luma, cv2.COLOR_GRAY2BGR))
        elif isinstance(sample, SignalBlock) and sample.signal == "ecg":
            blocks.append(sample)
    video.release()
    ecg = np.concatenate([block.values for block in blocks])
    rows = np.column_stack([np.arange(len(ecg)) / blocks[0].rate_hz, ecg])
    np.savetxt(folder / "ecg.csv", rows, "%.6f", ",", header="time,ecg", comments="")


def check_install(folder: Path, name: str, source: str, python: str) -> None:
    programs = folder / name / "bin"
    subprocess.run([python, "-m", "venv", folder / name], check=True)
    subprocess.run([programs / "pip", "install", "--quiet", "--no-compile", source], check=True)
    replay = ["replay", "--video", "face.mp4", "--signals", "ecg.csv", "--json"]
    lines = subprocess.check_output([str(programs / "dolor"), *replay], cwd=folder).splitlines()
    records = [json.loads(line) for line in lines]
    assessments = [record for record in records if record["type"] == "assessment"]
    alerts = sum(r["type"] == "alert" and r["kind"] == "pain" for r in records)
    sensors = assessments[-1]["sensors"]
    click.echo(f"{name}: {len(assessments)} assessments, {alerts} pain alert, {sensors}")
    if (len(assessments), alerts, sensors) != (SECONDS, 1, {"face": "ok", "ecg": "ok"}):
        raise click.ClickException(f"the {name} install gave the wrong result")


@click.command(help=__doc__)
@click.option("--python", default=sys.executable, help="The Python to install for.")
def main(python: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder)
        url = f"git+{CHECKOUT.as_uri()}"
        build = [python, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", name, url]
        subprocess.run(build, check=True)
        check_install(folder, "wheel", str(next(folder.glob("dolor-*.whl"))), python)
        check_install(folder, "git", url, python)


if __name__ == "__main__":
    main()
