"""`scores.csv`: every pain score that a nurse gave during a recording."""

from pathlib import Path

import msgspec

from dolor.core.errors import InputError
from dolor.replay.readers.text import read_named_rows

SCORES_FILE = "scores.csv"


class NurseScore(msgspec.Struct, frozen=True):
    subject: str
    recording: str
    start: float  # of the time observed, in the recording's seconds
    end: float
    scale: str
    total: int
    trigger: int  # the total from which the ward acts


SCORE_COLUMNS = NurseScore.__struct_fields__


def has_rows(table: Path) -> bool:
    """Until there is something to put in it, `gather` writes only a table's header."""
    return len(table.read_bytes().splitlines()) > 1


def read_scores(folder: Path) -> list[NurseScore]:
    path, scores = folder / SCORES_FILE, []
    if not path.is_file():
        raise InputError(f"{folder}: has no {SCORES_FILE}; make it with dolor-tools gather")
    if not has_rows(path):
        raise InputError(
            f"{folder}: no nurse scored during these recordings; "
            "once they have, on the ward's page, run dolor-tools gather again"
        )
    for line, cells in read_named_rows(path, SCORE_COLUMNS):
        numbers = {name: cells[name].replace(",", ".") for name in ("start", "end")}
        try:
            scores.append(msgspec.convert(cells | numbers, NurseScore, strict=False))
        except msgspec.ValidationError as error:
            raise InputError(f"{path}: line {line}: {error}") from None
    return scores
