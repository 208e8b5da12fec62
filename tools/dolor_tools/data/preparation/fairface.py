"""The recipes of the two FairFace sets, which choose their pictures by rule."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from tqdm import tqdm

from dolor.core.bundle.codec import load_bundle
from dolor.core.errors import InputError
from dolor.core.settings import VisionSettings
from dolor.core.vision import sight
from dolor.core.vision.enhance import working_picture
from dolor.core.vision.names import UNITS
from dolor.core.vision.still import StillReader
from dolor_tools.data.preparation.sources import find

AGES_READ_AS_DATES = {"03-Sep": "3-9", "Oct-19": "10-19", "more than 70": "70+"}
SCARCE_AGES = "0-2", "70+"  # too few to balance, so all are taken
LABELS = ["age", "gender", "group"]
PICTURES_A_CELL = 53  # of one age, gender and group
# Each trait in turn takes its most extreme pictures from those that are left.
PICTURES_A_TRAIT = {
    "narrow eyes": 2500,
    "low brows": 1000,
    "open mouth": 1200,
    "turned": 1200,
    "tilted": 800,
    "no face": 800,
}


def balanced(out: Path, copy: Path) -> None:
    pictures = _shuffled(copy)
    _write(out, pictures[_is_sampled(pictures)], LABELS)
    (out / "infants.csv").write_text("recording,state\n")


def lively(out: Path, copy: Path) -> None:
    pictures = _shuffled(copy)
    rest = pictures[~_is_sampled(pictures)]
    reader = StillReader(load_bundle(None).face_model)
    paths = tqdm(rest.path, "measuring", leave=False, disable=None)
    left = pd.DataFrame(
        [_traits(reader, path) for path in paths], rest.index, list(PICTURES_A_TRAIT), float
    )
    chosen = []
    for trait, count in PICTURES_A_TRAIT.items():
        taken = left[trait].dropna().sort_values(ascending=False, kind="stable").index[:count]
        chosen.append(rest.loc[taken].assign(trait=trait))
        left = left.drop(taken)
    _write(out, pd.concat(chosen), [*LABELS, "trait"])


def _shuffled(copy: Path) -> pd.DataFrame:
    """Return the makers' labels of the pictures that this partial copy has, in a seeded order."""
    table = pd.concat(map(pd.read_csv, find(copy, "fairface_label_*.csv")))
    paths = {f"{path.parent.name}/{path.name}": path for path in find(copy, "*.jpg")}
    table = table[table.file.isin(paths)].drop_duplicates("file").sort_values("file")
    return table.assign(
        path=table.file.map(paths),
        recording="images/" + table.file.str.replace("/", "_"),
        age=table.age.replace(AGES_READ_AS_DATES),
        gender=table.gender.str.lower(),
        group=table.race.str.replace("_", " "),
    ).sample(frac=1, random_state=0, ignore_index=True)


def _is_sampled(pictures: pd.DataFrame) -> pd.Series:
    return pictures.age.isin(SCARCE_AGES) | (pictures.groupby(LABELS).cumcount() < PICTURES_A_CELL)


def _traits(reader: StillReader, path: Path) -> dict[str, float]:
    """Return how much of each trait the picture shows: NaN for one that is out of view."""
    image: np.ndarray | None = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if image is None:
        raise InputError(f"{path}: not an image that can be read")
    face = reader.face(working_picture(image, VisionSettings())[0])
    if face is None or face.facing is None:
        return {"no face": 1}
    in_view = sight.units_in_view(face.units, face.facing, face.visibility)
    units = dict(zip(UNITS, in_view, strict=True))
    pitch_deg, yaw_deg = sight.pitch_yaw_deg(face.facing)
    return {
        "narrow eyes": units["au43"],
        "low brows": units["au04"],
        "open mouth": units["au25"] + units["au26"],
        "turned": abs(yaw_deg),
        "tilted": abs(pitch_deg),
    }


def _write(out: Path, pictures: pd.DataFrame, columns: list[str]) -> None:
    (out / "images").mkdir()
    for path, recording in zip(pictures.path, pictures.recording, strict=True):
        shutil.copy(path, out / recording)
    table = pictures.sort_values("recording")[["recording", *columns]]
    table.to_csv(out / "labels.csv", index=False)
