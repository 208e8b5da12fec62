"""Landmarks of portraits by MediaPipe Face Mesh, from which the small network learns its own."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from dolor.core.records import Floats
from dolor.core.vision import layout

MESH_INDEX = [
    127, 234, 132, 58, 172, 136, 149, 148, 152, 377, 378, 365, 397, 288, 361, 454, 356,
    70, 63, 105, 66, 107, 336, 296, 334, 293, 300,
    168, 6, 195, 4, 98, 97, 2, 326, 327,
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,
    61, 40, 37, 0, 267, 270, 291, 321, 314, 17, 84, 91,
    81, 13, 311, 402, 14, 178,
]  # fmt: skip
_MARGIN_PX = 48


def mesh_views(paths: Iterable[Path]) -> Iterator[Floats]:
    """Yield two opinions of 66 x 3 points: of each picture and of its mirror image. NaN is none."""
    import mediapipe

    meshes = [mediapipe.solutions.face_mesh.FaceMesh(refine_landmarks=True) for _ in range(2)]
    for path in paths:
        margins = ((_MARGIN_PX, _MARGIN_PX), (_MARGIN_PX, _MARGIN_PX), (0, 0))
        rgb = np.pad(np.asarray(cv2.imread(str(path)))[..., ::-1], margins, mode="edge")
        height, width = rgb.shape[:2]
        views = np.full((2, layout.POINT_COUNT, 3), np.nan)
        for view, mesh, picture in zip(views, meshes, (rgb, rgb[:, ::-1].copy()), strict=True):
            for _ in range(4 if width > 400 else 2):  # each pass crops by the one before
                faces = mesh.process(picture).multi_face_landmarks
            if faces:
                marks = [faces[0].landmark[index] for index in MESH_INDEX]
                view[:] = [(m.x * width, m.y * height, m.z * width) for m in marks]
        views[1] = views[1, layout.MIRRORED] * (-1, 1, 1) + (width, 0, 0)
        yield views - (_MARGIN_PX + 0.5, _MARGIN_PX + 0.5, 0)
