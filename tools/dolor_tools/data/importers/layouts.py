"""Labelled data sets, recognised from their folder."""

from pathlib import Path

from dolor.core.errors import InputError
from dolor.replay.readers import Recording, open_recording
from dolor.replay.readers.track import reading
from dolor_tools.data.importers import biovid, painmonit, plain, unbc
from dolor_tools.data.importers.rows import Dataset, Stretch


def load_dataset(folder: Path) -> Dataset:
    """Read the labels, but no recording. A table in the form of `labels.csv` may be named too."""
    if folder.is_file():
        return plain.load_table(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    for layout in (plain, biovid, unbc, painmonit):
        with reading(folder):
            dataset = layout.load(folder)
        if dataset is not None:
            if not dataset.rows:
                raise InputError(f"{folder}: laid out as {dataset.layout}, but nothing is labelled")
            return dataset
    raise InputError(f"{folder}: no labels.csv, and not BioVid, UNBC-McMaster or PainMonit")


def open_row(row: Stretch) -> Recording:
    """Open the whole recording that the row is a stretch of."""
    if row.features is not None:
        raise InputError(f"{row.features}: holds features only, no samples")
    if painmonit.WINDOW_INDEX in row.extra:
        return painmonit.open_window(row)
    return open_recording(row.video, row.signals, row.options)
