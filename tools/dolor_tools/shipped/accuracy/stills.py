"""Stills as video, so that the live pipeline can score them."""

import csv
import random
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from joblib import delayed

from dolor.core.errors import InputError
from dolor.core.records import WINDOW_S, Floats, Image
from dolor.demo.simulation.patient import FRAMES_PER_S, HEIGHT_PX, WIDTH_PX, SensorNoise
from dolor_tools.data.workers import run_jobs

BASELINE_S = 40
HOLD_S, REST_S = 8, 6


def fit_to_frame(path: Path, turn_deg: float = 0, light: float = 1) -> tuple[Image, float, Floats]:
    """Return the picture fitted to the frame, turned and dimmed; and its scale and margins."""
    image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if image is None:
        raise InputError(f"{path}: not an image that can be read")
    scale = min(WIDTH_PX / image.shape[1], HEIGHT_PX / image.shape[0], 1)
    image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    centre = np.array(image.shape[::-1]) / 2
    margins = (WIDTH_PX / 2, HEIGHT_PX / 2) - centre
    transform = cv2.getRotationMatrix2D(centre.tolist(), turn_deg, 1)
    transform[:, 2] += margins
    frame = cv2.warpAffine(image, transform, (WIDTH_PX, HEIGHT_PX), borderValue=(128,))
    return (frame * light).round().astype(np.uint8), scale, margins


def write_video(path: Path, frames: Iterable[Image], frames_per_s: float = FRAMES_PER_S) -> None:
    command = f"ffmpeg -v error -y -f rawvideo -pix_fmt gray -s {WIDTH_PX}x{HEIGHT_PX} -r"
    command += f" {frames_per_s} -i - -c:v libx264 -preset ultrafast -crf 18 -pix_fmt yuv420p"
    try:
        ffmpeg = subprocess.Popen([*command.split(), path.resolve()], stdin=subprocess.PIPE)
    except FileNotFoundError:
        raise InputError(f"{path}: making it needs ffmpeg, which is not installed") from None
    with ffmpeg:
        assert ffmpeg.stdin is not None
        ffmpeg.stdin.writelines(frame.tobytes() for frame in frames)
    if ffmpeg.returncode:
        raise InputError(f"{path}: ffmpeg could not write it")


def stage(stills: Path, work: Path) -> Path:
    """Return a data set with a video a person, making it under `work` if it is not there yet.

    Each video is 40 s of the baseline picture, then every other frontal one, each followed by the
    baseline again. The labels name the last window of each hold.
    """
    folder = work / stills.name
    if (folder / "labels.csv").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    people = defaultdict(list)
    with (stills / "labels.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            if row["view"] == "frontal":
                people[row["subject"]].append(row)
    labels: list[tuple] = [("subject", "recording", "start", "end", "label", "expression")]
    calls = (
        delayed(_stage_person)(stills, folder / f"{person}.mp4", rows)
        for person, rows in people.items()
    )
    labels += [label for own in run_jobs(calls, len(people), "staging") for label in own]
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(labels)
    return folder


def _stage_person(stills: Path, video: Path, rows: list[dict[str, str]]) -> list[tuple]:
    def picture(row: dict[str, str]) -> Image:
        return fit_to_frame(stills / row["recording"])[0]

    random.Random(video.stem).shuffle(rows)
    first = next(row for row in rows if row["label"] == "baseline")
    calm = picture(first)
    shots, labels = [(calm, BASELINE_S)], []
    for row in rows:
        expression = row["expression"]
        if row is not first:
            end_s = sum(seconds for _, seconds in shots) + HOLD_S
            labels.append(
                (video.stem, video.name, end_s - WINDOW_S, end_s, row["label"], expression)
            )
            shots += [(picture(row), HOLD_S), (calm, REST_S)]
    noise = SensorNoise()
    write_video(video, (noise.add(shot) for shot, s in shots for _ in range(s * FRAMES_PER_S)))
    return labels
