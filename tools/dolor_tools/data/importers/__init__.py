"""Labelled data sets, in each layout that is known."""

from dolor_tools.data.importers.layouts import Dataset, Label, Stretch, load_dataset, open_row

__all__ = ["Dataset", "Label", "Stretch", "load_dataset", "open_row"]
