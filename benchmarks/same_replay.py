"""Replay the simulated patient here and under another Python, and compare the results."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from dolor.demo.simulation.patient import SimulatedPatient
from dolor.device.recording import RecordingWriter

SECONDS = 62
MAX_SCORE_GAP = 0.1
# It also runs the Haar cascade, which a replay needs only when it has lost the face.
DESCRIBE = """
import platform, cv2, numpy, dolor_models
cv2.CascadeClassifier(str(dolor_models.HAAR_CASCADE)).detectMultiScale(numpy.eye(64, dtype="u1"))
print(platform.machine(), "Python", platform.python_version(), end=", ")
print("numpy", numpy.__version__, "OpenCV", cv2.__version__)
"""


def replay(python: str, folder: str) -> tuple[list[dict], list[tuple[str, str]]]:
    command = [python, "-m", "dolor", "replay", "--recording", folder, "--json"]
    records = [json.loads(line) for line in subprocess.check_output(command).splitlines()]
    alerts = [(r["kind"], r["event"]) for r in records if r["type"] == "alert"]
    return [r for r in records if r["type"] == "assessment"], alerts


@click.command()
@click.argument("python")
def main(python: str) -> None:
    subprocess.run([python, "-c", DESCRIBE], check=True)
    with tempfile.TemporaryDirectory() as folder:
        writer = RecordingWriter(Path(folder), video=True)
        for sample in SimulatedPatient(script=[("calm", 38), ("pain", 30)]).samples(SECONDS):
            writer.add(sample)
        writer.close()
        (ours, our_alerts), (theirs, alerts) = (replay(p, folder) for p in (sys.executable, python))
    pairs = list(zip(ours, theirs, strict=True))
    same = sum(a["state"] == b["state"] for a, b in pairs)
    gap = max(abs((a["score"] or 0) - (b["score"] or 0)) for a, b in pairs)
    print(f"replay: {same} of {len(pairs)} states agree, scores within {gap:.3f}, alerts {alerts}")
    if not alerts or alerts != our_alerts or gap > MAX_SCORE_GAP:
        raise SystemExit("the replays differ")


if __name__ == "__main__":
    main()
