"""Real recordings through a real RTSP server or LSL outlet, in real time, beside a replay.

python -m benchmarks.device_inputs rtsp DATA/posed_pain
python -m benchmarks.device_inputs lsl DATA/mitdb/101.hea DATA/heat_eda/sub-01/run-01.csv.gz
"""

import csv
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import cv2
import numpy as np

from benchmarks.device_scene import as_qvga
from dolor.demo.simulation.patient import SensorNoise
from tests.support.broker import Broker
from tests.support.fakes.rig import Rig
from tests.support.lsl import live_and_replayed
from tests.support.rtsp import IpCamera, encode

# The second pain begins just before the cut, so that its alert has to come through it.
SCRIPT = (("baseline", 50), ("pain", 20), ("baseline", 40), ("pain", 45))
CUT_S, RETURN_S, END_S = 113, 123, 153
SETTLED_S = 15


@click.group(help=__doc__)
def main() -> None: ...


@main.command()
@click.argument("dataset", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--people", default=6, show_default=True, help="The first so many, all at once.")
def rtsp(dataset: Path, people: int) -> None:
    """Each person's baseline still and first pain still, with sensor noise, in H.264."""
    stills: dict[str, dict[str, Path]] = defaultdict(dict)
    with (dataset / "labels.csv").open() as labels:
        for row in csv.DictReader(labels):
            stills[row["subject"]].setdefault(row["label"], dataset / row["recording"])
    whole = {name: own for name, own in stills.items() if {"baseline", "pain"} <= own.keys()}
    chosen = list(whole)[:people]
    print(f"pain from 50 to 70 s and from 110 s; the stream is cut from {CUT_S} to {RETURN_S} s")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(people) as pool:
        videos = [_film(Path(folder, name), whole[name]) for name in chosen]
        for name, video, live in zip(chosen, videos, list(pool.map(_watch, videos)), strict=True):
            print(f"{name}: replay alerts at {_replayed_alerts_s(video)}; {live}")


def _film(folder: Path, stills: dict[str, Path]) -> Path:
    folder.mkdir()
    noise = SensorNoise()
    faces = {n: as_qvga(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)) for n, path in stills.items()}
    pictures = (noise.add(faces[name]) for name, seconds in SCRIPT for _ in range(10 * seconds))
    return encode(folder / "face.mp4", pictures)


def _watch(video: Path) -> str:
    folder = video.parent
    with Broker(folder / "broker") as broker, Rig(folder) as rig, IpCamera(folder) as camera:
        ward = broker.subscribe(receipts=True)
        rig.configure(f'[camera]\nkind = "rtsp"\nurl = "{camera.url}"\n', broker.toml())
        camera.play(video)
        began_s = time.monotonic()
        rig.start("run")
        for due_s, act in ((CUT_S, camera.cut), (RETURN_S, lambda: camera.play(video, RETURN_S))):
            time.sleep(began_s + due_s - time.monotonic())
            act()
        time.sleep(began_s + END_S - time.monotonic())
    heard = [(m.timestamp - began_s, json.loads(m.payload)) for m in ward.raw]
    states = [(at_s, m["state"]) for at_s, m in heard if m.get("type") == "assessment"]
    alerts_s = [round(at_s) for at_s, m in heard if _is_pain_alert(m)]
    blind_s = [at_s for at_s, state in states if at_s > CUT_S and state == "cannot_assess"]
    return (
        f"RTSP at {alerts_s}; cannot assess from {min(blind_s):.0f} to {max(blind_s):.0f} s; "
        f"{dict(Counter(state for _, state in states))}"
    )


def _replayed_alerts_s(video: Path) -> list[int]:
    command = [sys.executable, "-m", "dolor", "replay", "--json", "--video", str(video)]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    return [round(record["time"]) for record in map(json.loads, lines) if _is_pain_alert(record)]


def _is_pain_alert(record: dict) -> bool:
    return (record.get("kind"), record.get("event")) == ("pain", "raised")


@main.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--seconds", default=90, show_default=True)
def lsl(files: tuple[Path, ...], seconds: int) -> None:
    """The live bed misses the first seconds, while it looks for streams, so those are left out."""
    with tempfile.TemporaryDirectory() as folder:
        pairs = live_and_replayed(Path(folder), list(files), seconds)[SETTLED_S:]
    for key in ("sensors", "state"):
        others = Counter(f"{a[key]} for {b[key]}" for a, b in pairs if a[key] != b[key])
        print(f"{key}: the same in {len(pairs) - others.total()} of {len(pairs)} s", dict(others))
    scores = np.array([[record["score"] for record in pair] for pair in pairs], float)
    print(f"scores differ by at most {np.nanmax(abs(np.diff(scores)), initial=0):.2g}")
    for signal in pairs[-1][1]["sensors"]:
        names = [name for name in pairs[-1][1]["features"] if name.startswith(signal)]
        live, replayed = (
            np.array([[record["features"][name] for name in names] for record in side], float)
            for side in zip(*pairs, strict=True)
        )
        close = np.isclose(live, replayed, rtol=0.01, atol=1e-9, equal_nan=True)
        print(f"{signal}: {close.mean():.1%} of the values of {len(names)} features are within 1%")


if __name__ == "__main__":
    main()
