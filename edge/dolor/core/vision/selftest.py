"""A face model's answer to a fixed picture, for a bundle's test vectors."""

import zipfile

import cv2
import numpy as np

from dolor.core.records import Floats
from dolor.core.vision.fitting import Fitter
from dolor.core.vision.layout import CROP_PX
from dolor.core.vision.networks import DETECTOR_PX, FaceDetector
from dolor.core.vision.records import FaceModel


def face_fingerprint(face_model: FaceModel) -> Floats:
    """Return outputs that agree within 0.02 on any processor. Raise ValueError if it won't run."""
    y, x = np.indices((CROP_PX, CROP_PX))
    sketch = np.full(x.shape, 70.0)
    blobs = (48, 44, 34, 46, 120), (32, 33, 7, 3, -90), (64, 33, 7, 3, -90), (48, 67, 11, 3, -70)
    for centre_x, centre_y, width, height, levels in blobs:
        sketch += levels * np.exp(-(((x - centre_x) / width) ** 2 + ((y - centre_y) / height) ** 2))
    picture = sketch.round().astype(np.uint8)
    try:
        fitter = Fitter(face_model)
        key = fitter.read(fitter.fit(picture, np.eye(2, 3)))
        larger = np.pad(picture, (DETECTOR_PX - CROP_PX) // 2, mode="edge")
        logits = FaceDetector(face_model["detector.tflite"]).outputs(larger)[1]
    except (KeyError, RuntimeError, OSError, EOFError, zipfile.BadZipFile, cv2.error) as error:
        raise ValueError(f"the face model does not run: {error}") from None
    read = key.units / 4 if "expression.tflite" in face_model else np.empty(0)
    return np.concatenate([key.crop_points.ravel() / CROP_PX, np.tanh(logits[::64] / 10), read])
