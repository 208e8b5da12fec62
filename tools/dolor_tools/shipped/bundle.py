"""Building the bundle that ships, a stage at a time."""

import logging
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import joblib
import numpy as np
from tqdm import tqdm

from dolor.core.bundle.codec import Bundle
from dolor.core.bundle.manifest import Manifest, TrainingData
from dolor.core.heads.head import Head
from dolor.core.records import Floats
from dolor.core.vision.records import FaceModel
from dolor_models import MODEL_CARD
from dolor_tools.data.workers import private_folder
from dolor_tools.measure.pages import END, START
from dolor_tools.shipped.accuracy.report import accuracy_tables
from dolor_tools.shipped.accuracy.study import Study
from dolor_tools.shipped.eda_head import build_eda_head
from dolor_tools.shipped.face.face_mesh import mesh_views
from dolor_tools.shipped.face.head import build_face_heads
from dolor_tools.shipped.face.portraits import make_portraits, training_pictures

if TYPE_CHECKING:
    from dolor_tools.shipped.face.training_set import Sitters

log = logging.getLogger(__name__)

TRAINING_DATA = (
    TrainingData("london", "CC BY 4.0", "Lisa DeBruine and Benedict Jones, 2017"),
    TrainingData("fairface", "CC BY 4.0", "Kimmo Karkkainen and Jungseock Joo, 2021"),
    TrainingData("fairface_lively", "CC BY 4.0", "Kimmo Karkkainen and Jungseock Joo, 2021"),
    TrainingData("face_3d", "MIT", "USC Institute for Creative Technologies, 2020"),
    TrainingData("heat_eda", "CC0", "A. Dabbagh et al., OpenNeuro ds004926"),
)
RENDERS_A_SITTING = 22
STAGES = "network", "expression", "heads"


def _meshes(paths: list[Path]) -> Floats:
    return np.array(list(mesh_views(tqdm(paths, "Labelling"))))


def _sitters(data: Path, meshes: Callable[[list[Path]], Floats]) -> "Sitters":
    from dolor_tools.shipped.face.scenery import scenes
    from dolor_tools.shipped.face.training_set import Sitters

    names = training_pictures(data)
    paths = [data / name for name in names]
    views = meshes(paths)
    pictures = (np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), np.uint8) for path in paths)
    return Sitters(make_portraits(names, pictures, views), data / "face_3d/model.npz", scenes())


def retrained(
    shipped: Bundle, data: Path, cache: Path, stage: str, steps: int, renders: int
) -> Bundle:
    """Return the next version, with no card, trained from one of `STAGES` on."""
    import torch

    from dolor_tools.shipped.face import teacher, training
    from dolor_tools.shipped.face.labels import label_portraits
    from dolor_tools.shipped.face.sittings import make_sittings
    from dolor_tools.shipped.face.training_set import training_set

    torch.manual_seed(0)
    remembered = joblib.Memory(private_folder(cache / "labels"), verbose=0).cache
    sitters, face_model = _sitters(data, remembered(_meshes)), dict(shipped.face_model)
    labels = label_portraits(
        sitters,
        training.starting_network(sitters, face_model),
        lambda names: remembered(teacher.impressions)([data / name for name in names]),
    )
    if stage != "heads":
        log.info("rendering %d pictures", renders)
        pictures, progress = training_set(sitters, labels, renders), np.arange(steps) / steps
        if stage == "network":
            face_model |= training.train_landmarks(sitters, pictures, face_model, progress)
        face_model |= training.train_expression(sitters, pictures, progress)
    log.info("training the face heads")
    sittings = make_sittings(sitters, labels, renders // RENDERS_A_SITTING)
    face_model, *heads = build_face_heads(face_model, sittings)
    log.info("training the skin-conductance head")
    eda_head, eda_results = build_eda_head(data)
    return next_version(shipped, face_model, (*heads, eda_head), {"skin_conductance": eda_results})


def next_version(
    shipped: Bundle, face_model: FaceModel, heads: tuple[Head, ...], results: dict
) -> Bundle:
    specs, version = tuple(head.spec for head in heads), shipped.manifest.version + 1
    manifest = Manifest("default", version, specs, training_data=TRAINING_DATA, results=results)
    return Bundle(manifest, heads, face_model, "")


def with_card(study: Study) -> Bundle:
    """Measure the study's bundle, and return it with a card of its own version and figures."""
    before, _, rest = MODEL_CARD.read_text("utf-8").partition(START)
    before = re.sub(r"version \d+", f"version {study.bundle.manifest.version}", before, count=1)
    tables = [table.markdown() for table in accuracy_tables(study)]
    card = "\n\n".join([before + START, *tables, END + rest.partition(END)[2]])
    return replace(study.bundle, card=card)
