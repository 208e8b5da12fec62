"""A drawn face at rest. It is nobody's."""

import cv2
import numpy as np

from dolor.core.records import Floats, Image
from dolor.core.vision import layout

SIDE_PX = 208
EYE_SPAN_PX = 64
PILLOW_LEVEL = 205
_FINE = 4  # drawn this much larger, then shrunk


def draw_face(shape: Floats) -> tuple[Image, Floats]:
    """Return a portrait of a face with these 66 points, and where they lie in it."""
    span = EYE_SPAN_PX * _FINE
    points = (shape - shape.mean(0)) * span / layout.eye_span(shape) + SIDE_PX * _FINE / 2
    canvas = np.full((SIDE_PX * _FINE,) * 2, PILLOW_LEVEL, np.float32)

    def paint(outline: Floats, level: float, softness: float, opacity: float = 1) -> None:
        mask = np.zeros(canvas.shape, np.uint8)
        cv2.fillPoly(mask, [outline.round().astype(np.int32)], (255,))
        for _ in range(2):
            mask[:] = cv2.blur(mask, (2 * round(softness * span) + 1,) * 2)
        canvas[:] += opacity / 255 * mask * (level - canvas)

    def oval(centre: Floats, width: float, height: float, down: float = 0) -> Floats:
        turn = np.linspace(0, 2 * np.pi, 40)
        return centre + span * np.column_stack([width * np.cos(turn), height * np.sin(turn) + down])

    def band(indices: list[int], thickness: float, down: float = 0) -> Floats:
        line = points[indices] + (0, down * span)
        return np.vstack([line, line[::-1] + (0, thickness * span)])

    paint(oval(points[8], 1.25, 0.45, 0.62), 120, 0.02)  # gown
    paint(oval(points[8], 0.46, 0.5, -0.1), 118, 0.02)  # neck
    paint(oval(points[27], 0.92, 1.0, -0.05), 48, 0.02)  # hair
    paint(oval(points[27], 0.8, 0.75, 0.05), 140, 0.012)
    paint(points[layout.JAW], 140, 0.012)
    paint(oval(points[29], 0.56, 0.95), 176, 0.14)
    for side in np.arange(layout.POINT_COUNT), np.array(layout.MIRRORED):
        eye = points[side[layout.LEFT_EYE]]
        paint(oval(eye.mean(0), 0.2, 0.11, -0.02), 112, 0.04, 0.75)
        paint(band(list(side[36:40]), 0.012, -0.05), 85, 0.008, 0.6)  # lid crease
        paint(eye, 190, 0.004)
        paint(oval(eye.mean(0), 0.062, 0.056, -0.004), 45, 0.004)
        paint(band(list(side[36:40]), 0.022, -0.018), 30, 0.005)  # lashes
        paint(band(list(side[[36, 41, 40, 39]]), 0.012), 105, 0.005)
        paint(band(list(side[17:22]), 0.055, -0.015), 62, 0.012)
        paint(points[side[[39, 28, 29, 31]]], 130, 0.04, 0.6)  # the side of the nose
        paint(oval(points[side[31]], 0.035, 0.06, -0.04), 110, 0.015, 0.7)
        paint(oval(points[side[32]], 0.048, 0.024, -0.02), 50, 0.01)
    paint(oval(points[30], 0.06, 0.05), 200, 0.03)
    paint(oval(points[33], 0.16, 0.03), 115, 0.02, 0.7)
    paint(oval(points[57], 0.18, 0.035, 0.05), 115, 0.03, 0.7)
    paint(points[48:60], 118, 0.008)
    paint(points[[48, 49, 50, 51, 52, 53, 54, 62, 61, 60]], 98, 0.008)
    paint(band([48, 60, 61, 62, 54], 0.016, -0.004), 45, 0.005)
    portrait = cv2.resize(canvas, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
    return portrait.round().astype(np.uint8), (points + 0.5) / _FINE - 0.5
