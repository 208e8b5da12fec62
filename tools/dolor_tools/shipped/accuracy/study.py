"""The people and pictures that a bundle is measured on, and who among them guided its design."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from dolor.core.bundle.codec import Bundle
from dolor.core.records import Image
from dolor.core.settings import VisionSettings
from dolor.core.vision.still import StillReader
from dolor_tools.data.corpus import Corpus, extract_corpus
from dolor_tools.data.importers import load_dataset
from dolor_tools.shipped.accuracy.stills import fit_to_frame, stage
from dolor_tools.shipped.face.portraits import is_held_out

# No choice of design or threshold has looked at these people.
_ACTORS_ASIDE = ("f4", "f13", "m2", "m9")
SET_ASIDE = (*_ACTORS_ASIDE, "yale_04", "yale_09", "orl_09", "orl_17", "orl_26", "orl_31", "orl_40")
GROUPS = ("Measure", "People who guided the design", "People set aside", "All")
# A line of a data set's labels.csv. "name" is added: the picture's path in the data folder.
Picture = dict[str, str]
Line = tuple[str, ...]


@dataclass(frozen=True)
class Study:
    data: Path
    cache: Path
    bundle: Bundle
    with_set_aside: bool = True

    @cached_property
    def reader(self) -> StillReader:
        return StillReader(self.bundle.face_model)

    def pictures(self, name: str, table: str = "labels.csv") -> list[Picture]:
        with (self.data / name / table).open(newline="") as file:
            rows = [row | {"name": f"{name}/{row['recording']}"} for row in csv.DictReader(file)]
        return [row for row in rows if self.with_set_aside or row.get("subject") not in SET_ASIDE]

    def unseen(self, name: str) -> list[Picture]:
        """Return those pictures of a training set that were kept out of training."""
        return [row for row in self.pictures(name) if is_held_out(row["name"])]

    def frame(self, row: Picture, turn_deg: float = 0, light: float = 1) -> Image:
        return fit_to_frame(self.data / row["name"], turn_deg, light)[0]

    def pairs(self, rows: Iterable[Picture], among: Iterable[Picture]) -> list[tuple[Image, Image]]:
        """Return each picture after its person's baseline picture."""
        calm = {row["subject"]: self.frame(row) for row in among if row["label"] == "baseline"}
        return [(calm[row["subject"]], self.frame(row)) for row in rows]

    def corpus(self, folder: Path, vision: VisionSettings | None = None) -> Corpus:
        dataset = load_dataset(folder.absolute())
        rows = (row for row in dataset.rows if self.with_set_aside or row.subject not in SET_ASIDE)
        dataset = replace(dataset, rows=tuple(rows))
        return extract_corpus([dataset], self.bundle.face_model, vision, self.cache)

    def posed(self, vision: VisionSettings | None = None) -> Corpus:
        return self.corpus(stage(self.data / "posed_pain", self.cache / "staged"), vision)


def grouped(people: Sequence[str] | np.ndarray) -> list[np.ndarray]:
    """Return the rows of each column of `GROUPS`."""
    aside = np.isin(people, SET_ASIDE)
    return [~aside, aside, aside | True]


def count(flags: Iterable[bool]) -> str:
    listed = list(flags)
    return f"{sum(listed)} of {len(listed)} ({np.mean(listed):.1%})" if listed else "-"


def counts(title: str, rows: Sequence[Picture], flags: Iterable[bool]) -> Line:
    every = np.array(list(flags), bool)
    return title, *(count(every[own]) for own in grouped([row["subject"] for row in rows]))
