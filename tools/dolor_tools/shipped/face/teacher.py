"""Label portraits with MediaPipe Face Mesh, the teacher of the small network."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from skimage import data as sample_pictures
from tqdm import tqdm

from dolor.core.records import Floats
from dolor.core.vision import layout
from dolor_tools.shipped.face.portraits import PORTRAIT_EYE_SPAN_PX, PORTRAIT_PX, Portraits

MESH_INDEX = [
    127, 234, 132, 58, 172, 136, 149, 148, 152, 377, 378, 365, 397, 288, 361, 454, 356,
    70, 63, 105, 66, 107, 336, 296, 334, 293, 300,
    168, 6, 195, 4, 98, 97, 2, 326, 327,
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,
    61, 40, 37, 0, 267, 270, 291, 321, 314, 17, 84, 91,
    81, 13, 311, 402, 14, 178,
]  # fmt: skip
MAX_MIRROR_GAP_EYE_SPANS = 0.06
_MARGIN_PX = 48
_SCENES = ("brick", "grass", "gravel", "coffee", "rocket", "coins", "page", "clock", "moon", "text")


def label_portraits(data: Path) -> Portraits:
    import mediapipe

    meshes = [mediapipe.solutions.face_mesh.FaceMesh(refine_landmarks=True) for _ in range(2)]
    london = [p for p in sorted(data.glob("london/*/*.jpg")) if "profile" not in p.name]
    found = []
    for path in tqdm([*london, *sorted(data.glob("fairface/images/*.jpg"))], "Labelling"):
        points = _label(meshes, np.asarray(cv2.imread(str(path))))
        if points is not None:
            found.append((path, points))
    frontal = [points[:, :2] for path, points in found if path.name == "neutral_front.jpg"]
    usual = np.mean([(p - p.mean(0)) / layout.eye_span(p) for p in frontal], 0)
    target = usual * PORTRAIT_EYE_SPAN_PX + PORTRAIT_PX / 2
    jpegs, labels = zip(*(_upright(path, points, target) for path, points in found), strict=True)
    scenes = [np.atleast_3d(getattr(sample_pictures, name)())[..., 0] for name in _SCENES]
    return Portraits(
        list(jpegs),
        np.array(labels),
        [path.relative_to(data).as_posix() for path, _ in found],
        np.array([cv2.resize(scene, (256, 256), interpolation=cv2.INTER_AREA) for scene in scenes]),
    )


def _label(meshes: list[Any], bgr: np.ndarray) -> Floats | None:
    """Average the labels of the picture and its mirror image, unless they disagree."""
    margins = ((_MARGIN_PX, _MARGIN_PX), (_MARGIN_PX, _MARGIN_PX), (0, 0))
    rgb = np.pad(bgr[..., ::-1], margins, mode="edge")
    height, width = rgb.shape[:2]
    views = []
    for mesh, picture in zip(meshes, (rgb, rgb[:, ::-1].copy()), strict=True):
        for _ in range(3):  # each pass crops by the one before
            faces = mesh.process(picture).multi_face_landmarks
        if not faces:
            return None
        marks = [faces[0].landmark[index] for index in MESH_INDEX]
        views.append(np.array([(m.x * width, m.y * height, m.z * width) for m in marks]))
    straight, mirrored = views[0], views[1][layout.MIRRORED] * (-1, 1, 1) + (width, 0, 0)
    gap = np.linalg.norm((straight - mirrored)[17:, :2], axis=1).mean()
    if gap > MAX_MIRROR_GAP_EYE_SPANS * np.linalg.norm(straight[45] - straight[36]):
        return None
    return (straight + mirrored) / 2 - (_MARGIN_PX + 0.5, _MARGIN_PX + 0.5, 0)


def _upright(path: Path, points: Floats, target: Floats) -> tuple[np.ndarray, Floats]:
    transform = layout.similarity(points[:, :2], target)
    scale = float(np.hypot(*transform[0, :2]))
    grey = cv2.GaussianBlur(np.asarray(cv2.imread(str(path), 0)), (0, 0), 0.3 / scale)
    image = cv2.warpAffine(grey, transform, (PORTRAIT_PX,) * 2, borderMode=cv2.BORDER_REPLICATE)
    labels = np.column_stack([layout.moved(points[:, :2], transform), points[:, 2] * scale])
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].ravel(), labels
