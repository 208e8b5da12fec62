"""Labelled data sets, in each layout that is known."""

from dolor_tools.data.importers.layouts import load_dataset, open_row
from dolor_tools.data.importers.rows import SCORED_LABELS, Dataset, Stretch

__all__ = ["SCORED_LABELS", "Dataset", "Stretch", "load_dataset", "open_row"]
