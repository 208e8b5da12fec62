"""Building the bundle that ships, a stage at a time."""

import logging
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from dolor.core.bundle.codec import Bundle
from dolor.core.bundle.manifest import Manifest, TrainingData
from dolor.core.vision.records import FaceModel
from dolor_tools.shipped.eda_head import build_eda_head
from dolor_tools.shipped.face.examples import make_examples
from dolor_tools.shipped.face.head import build_face_heads
from dolor_tools.shipped.face.portraits import Portraits
from dolor_tools.shipped.face.shape_model import build_shape_model

log = logging.getLogger(__name__)

VERSION = 1
TRAINING_DATA = (
    TrainingData("london", "CC BY 4.0", "Lisa DeBruine and Benedict Jones, 2017"),
    TrainingData("fairface", "CC BY 4.0", "Kimmo Karkkainen and Jungseock Joo, 2021"),
    TrainingData("heat_eda", "CC0", "A. Dabbagh et al., OpenNeuro ds004926"),
)
_DETECTOR = "modules/face_detection/face_detection_short_range.tflite"


def labelled_portraits(data: Path, cache: Path) -> Portraits:
    path = cache / "portraits.npz"
    if not path.exists():
        from dolor_tools.shipped.face.teacher import label_portraits

        cache.mkdir(0o700, parents=True, exist_ok=True)
        label_portraits(data).save(path)
    return Portraits.load(path)


def build_face_model(portraits: Portraits, steps: int, batch: int, variants: int) -> FaceModel:
    from dolor_tools.shipped.face.distil import distil
    from dolor_tools.shipped.face.lessons import make_lessons
    from dolor_tools.shipped.face.quantize import to_tflite

    mean_shape = portraits.mean_crop_shape()
    network, crops = distil(make_lessons(portraits, variants), mean_shape, steps, batch)
    return {
        "landmarks.tflite": to_tflite(network, crops, mean_shape),
        "detector.tflite": files("mediapipe").joinpath(_DETECTOR).read_bytes(),
        "shape.npz": build_shape_model(portraits),
    }


def with_new_heads(bundle: Bundle, portraits: Portraits, data: Path) -> Bundle:
    log.info("training the face heads")
    face_heads = build_face_heads(make_examples(portraits, bundle.face_model))
    log.info("training the skin-conductance head")
    eda_head, eda_results = build_eda_head(data)
    heads = (*face_heads, eda_head)
    manifest = Manifest(
        "default",
        VERSION,
        tuple(head.spec for head in heads),
        training_data=TRAINING_DATA,
        results={"skin_conductance": eda_results},
    )
    return replace(bundle, manifest=manifest, heads=heads)
