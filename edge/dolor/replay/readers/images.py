"""A still picture, or a folder of pictures, as video."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from dolor.core.errors import InputError
from dolor.core.pacing import FrameLimit
from dolor.core.records import Frame, Image
from dolor.replay.readers.cells import parse_time
from dolor.replay.readers.kinds import IMAGE_SUFFIXES, files_in
from dolor.replay.readers.options import ReadOptions
from dolor.replay.readers.text import read_named_rows
from dolor.replay.readers.track import Timed, Track, end_at, log, reading, require_next_time

STILL_FRAMES_PER_S = 10
TIMES_FILE = "frames.csv"


@contextmanager
def _without_standard_error() -> Iterator[None]:
    """libpng and libjpeg print their complaints themselves, and have no setting to stop it."""
    original, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
        os.close(nowhere)


def read_image(path: Path) -> Image:
    """Return the picture in grey, turned as its EXIF tag says."""
    with reading(path):
        content = np.fromfile(path, np.uint8)
    try:
        with _without_standard_error():
            luma = cv2.imdecode(content, cv2.IMREAD_GRAYSCALE)
    except cv2.error:
        luma = None
    if luma is None:
        raise InputError(f"{path}: not a picture, or a damaged one")
    return np.asarray(luma, np.uint8)


def open_still(path: Path, options: ReadOptions) -> Track:
    luma = read_image(path)

    def read(start_s: float) -> Iterator[Timed]:
        for index in range(round(options.still_s * STILL_FRAMES_PER_S)):
            time_s = start_s + index / STILL_FRAMES_PER_S
            yield time_s, Frame(time_s, luma)
        yield end_at(start_s + options.still_s)

    return Track(path, ("face",), read, options.still_s)


def open_image_folder(folder: Path, options: ReadOptions) -> Track:
    with reading(folder):
        files = sorted(files_in(folder, IMAGE_SUFFIXES), key=_numeric_order)
    if not files:
        raise InputError(f"{folder}: no pictures in this folder")
    if options.frames_per_s:
        times_s = [index / options.frames_per_s for index in _frame_numbers(files)]
    elif (folder / TIMES_FILE).exists():
        files, times_s = _read_times(folder / TIMES_FILE)
    else:
        raise InputError(
            f"{folder}: pictures carry no times; give their rate with --fps,"
            f" or list file,time in {TIMES_FILE}"
        )
    for previous_s, time_s in pairwise(times_s):
        require_next_time(folder, previous_s, time_s)
    read_image(files[0])
    duration_s = times_s[-1] + min((b - a for a, b in pairwise(times_s[-3:])), default=0.0)

    def read(start_s: float) -> Iterator[Timed]:
        limit = FrameLimit(options.max_frames_per_s)
        warned = False
        for file, time_s in zip(files, times_s, strict=True):
            if not (limit.admits(time_s) or options.every_frame):
                continue
            try:
                luma = read_image(file)
            except InputError as error:
                if not warned:
                    log.warning("%s; such frames are left out", error)
                warned = True
            else:
                yield start_s + time_s, Frame(start_s + time_s, luma)
        yield end_at(start_s + duration_s)

    return Track(folder, ("face",), read, duration_s)


def _numeric_order(file: Path) -> list[str]:
    return [part.zfill(20) for part in re.split(r"(\d+)", file.stem)]


def _frame_numbers(files: list[Path]) -> list[int]:
    """Count from 0. Where names count up by one, a number that is skipped is a lost frame."""
    numbers = [int(found[-1]) for file in files if (found := re.findall(r"\d+", file.stem))]
    steps = np.diff(numbers)
    if len(numbers) == len(files) > 1 and steps.min() == 1 == np.median(steps):
        return [number - numbers[0] for number in numbers]
    return list(range(len(files)))


def _read_times(path: Path) -> tuple[list[Path], list[float]]:
    files, times_s = [], []
    for line, row in read_named_rows(path, ("file", "time")):
        times_s.append(parse_time(row["time"]))
        if not math.isfinite(times_s[-1]):
            raise InputError(f"{path}: line {line}: {row['time']!r} is not a time in seconds")
        files.append(path.parent / row["file"])
    return files, [time_s - times_s[0] for time_s in times_s]
