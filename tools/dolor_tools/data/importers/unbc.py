"""The UNBC-McMaster Shoulder Pain Expression Archive: short sequences, scored frame by frame."""

import math
from collections.abc import Iterator
from pathlib import Path

from dolor.core.errors import InputError
from dolor.core.records import WINDOW_S
from dolor.replay.readers import ReadOptions, kinds
from dolor.replay.readers.track import reading
from dolor_tools.data.importers.folders import find_below
from dolor_tools.data.importers.rows import Dataset, Stretch

LICENCE = "UNBC-McMaster agreement: research only"
FRAMES_PER_S = 25.0  # the archive's pictures carry no times
MIN_PAIN_PSPI = 2  # a score of 1 is no more than shut eyes
_OPTIONS = ReadOptions(frames_per_s=FRAMES_PER_S)
_LEVEL_FROM_PSPI = (MIN_PAIN_PSPI, 3, 4, 6)


def load(folder: Path) -> Dataset | None:
    scores = find_below(folder, "Frame_Labels/PSPI")
    if not scores:
        return None
    sequences = {f.parent for f in find_below(folder, "Images/*/*/*.png", depth=3)}
    if not sequences:
        raise InputError(f"{folder}: UNBC-McMaster's Images folder is missing")
    reports = find_below(folder, "Sequence_Labels/VAS")
    rows = [row for path in sorted(sequences) for row in _rows(path, scores[0], reports)]
    return Dataset("UNBC-McMaster", "unbc", LICENCE, tuple(rows), clips=True)


def _rows(sequence: Path, scores: Path, reports: list[Path]) -> Iterator[Stretch]:
    """Label windows that do not overlap by their highest Prkachin-Solomon score."""
    key = f"{sequence.parent.name}/{sequence.name}"
    frames = kinds.files_in(sequence, frozenset({".png"}))
    pspi = [_read_number(scores / key / f"{frame.stem}_facs.txt") for frame in frames]
    extra = {}
    for folder in reports:
        for scale in ("AFF", "OPR", "SEN", "VAS"):
            if (file := folder.with_name(scale) / f"{key}.txt").is_file():
                extra[scale.lower()] = f"{_read_number(file):g}"
    size = math.ceil(WINDOW_S * FRAMES_PER_S)
    # Counted back from the end, so that what is left over is the start, where tracking settles.
    for end in reversed(range(len(frames), min(size, len(frames)) - 1, -size)):
        first = max(0, end - size)
        highest = max(pspi[first:end])
        level = sum(highest >= least for least in _LEVEL_FROM_PSPI)
        if level or highest == 0:
            yield Stretch(
                sequence.parent.name,
                key,
                video=sequence,
                start_s=first / FRAMES_PER_S,
                end_s=end / FRAMES_PER_S,
                label="pain" if level else "none",
                level=level,
                extra={"pspi": f"{highest:g}", **extra},
                options=_OPTIONS,
            )


def _read_number(path: Path) -> float:
    try:
        with reading(path):
            return float(path.read_text("ascii"))
    except ValueError:
        raise InputError(f"{path}: not a single number") from None
