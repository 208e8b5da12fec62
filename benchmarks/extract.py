"""Time `dolor.analyse` beside MediaPipe Face Mesh on VIDEO, and `extract` at two lengths."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np

from tests.support.miniatures import body_signals

# Each prints its rows and its CPU seconds. Imports are left out; loading the models is not.
OURS = """
import sys, time, dolor.replay.analysis, dolor.core.vision.channel, ai_edge_litert.interpreter
started_s = time.process_time()
print(len(dolor.analyse(sys.argv[1]).frames), time.process_time() - started_s)
"""
PEER = """
import sys, time, cv2, mediapipe
started_s, rows = time.process_time(), []
mesh = mediapipe.solutions.face_mesh.FaceMesh()
capture = cv2.VideoCapture(sys.argv[1], cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
while (picture := capture.read()[1]) is not None:
    faces = mesh.process(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)).multi_face_landmarks
    rows.append([(point.x, point.y) for point in faces[0].landmark] if faces else None)
print(len(rows), time.process_time() - started_s)
"""
ONE_THREAD = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}


def rows_and_cpu_s(python: str, script: str, video: Path) -> list[float]:
    command = [python, "-c", script, str(video)]
    done = subprocess.run(command, env=ONE_THREAD, capture_output=True, check=True)
    return [float(word) for word in done.stdout.split()]


def extract_cost(video: Path, seconds: int, folder: Path) -> str:
    loop = ["-stream_loop", "-1", "-i", str(video), "-t", str(seconds), "-c", "copy"]
    subprocess.run(["ffmpeg", "-v", "error", *loop, str(folder / "a.mp4")], check=True)
    times_s = np.arange(seconds * 256) / 256
    table = np.vstack([times_s, body_signals(times_s, 0 * times_s)]).T
    np.savetxt(folder / "a.csv", table, "%.5f", ",", header="time,eda,ecg,emg")
    extract = [sys.executable, "-m", "dolor_tools", "extract", folder, "--out", folder, "--report"]
    # From a small parent, or the peak would include this process's own memory at the fork.
    watch = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True);"
    watch += "u = r.getrusage(r.RUSAGE_CHILDREN); print(u.ru_utime + u.ru_stime, u.ru_maxrss)"
    done = subprocess.run([sys.executable, "-c", watch, *extract], capture_output=True, check=True)
    cpu_s, peak_kib = map(float, done.stdout.split()[-2:])
    return f"extract --report, {seconds} s: {cpu_s:.1f} s of CPU, {peak_kib / 1024:.0f} MiB"


@click.command(help=__doc__)
@click.argument("video", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--peer", metavar="PYTHON", help="An interpreter that has mediapipe 0.10.21.")
@click.option("--seconds", default=120, help="The shorter length; 0 leaves extract out.")
def main(video: Path, peer: str | None, seconds: int) -> None:
    rows, cpu_s = rows_and_cpu_s(sys.executable, OURS, video)
    click.echo(f"analyse: {rows:.0f} frames, {cpu_s:.2f} s of CPU")
    if peer:
        rows, peer_s = rows_and_cpu_s(peer, PEER, video)
        click.echo(f"Face Mesh: {rows:.0f} frames, {peer_s:.2f} s, {peer_s / cpu_s:.1f} times ours")
    for length_s in (seconds, 10 * seconds) if seconds else ():
        with tempfile.TemporaryDirectory() as folder:
            click.echo(extract_cost(video, length_s, Path(folder)))


if __name__ == "__main__":
    main()
