"""The folds and wrinkles that facial actions press into the skin."""

from collections.abc import Mapping

import cv2
import numpy as np

from dolor.core.records import Floats
from dolor.core.vision import layout

# The actions that deepen a line, and its course as (left landmark, x, y offset in eye spans).
_LINES = (
    ({"brow_lower": 1.0}, ((21, 0.05, -0.14), (21, 0.07, -0.02), (21, 0.05, 0.08))),
    ({"brow_lower": 0.5}, ((21, -0.05, -0.13), (21, 0.0, -0.06), (21, 0.01, 0.0))),
    ({"nose_wrinkle": 0.8, "brow_lower": 0.2}, ((27, -0.07, 0.01), (27, -0.03, 0), (27, 0.02, 0))),
    ({"nose_wrinkle": 0.8}, ((39, 0.03, 0.03), (28, -0.07, 0.03), (29, -0.04, 0))),
    ({"nose_wrinkle": 0.6}, ((39, 0.01, 0.08), (29, -0.13, 0), (29, -0.09, 0.06))),
    ({"cheek_raise": 0.6, "lid_tighten": 0.3}, ((39, 0, 0.04), (40, 0, 0.07), (36, 0, 0.09))),
    ({"cheek_raise": 0.6}, ((36, 0, 0), (36, -0.06, 0), (36, -0.12, -0.02))),
    ({"cheek_raise": 0.5}, ((36, 0, 0.02), (36, -0.06, 0.05), (36, -0.10, 0.10))),
    ({"nose_wrinkle": 0.5, "lip_raise": 0.7},
     ((31, -0.03, -0.11), (31, -0.14, 0.02), (48, -0.08, -0.03))),
    ({"smile": 0.8, "lip_stretch": 0.4},
     ((31, -0.07, -0.06), (48, -0.07, -0.11), (48, -0.08, 0.08))),
    ({"corner_drop": 0.6}, ((48, 0, 0), (48, -0.04, 0.06), (48, -0.05, 0.14))),
    ({"inner_brow_raise": 0.4}, ((20, 0, -0.14), (21, 0, -0.18), (21, 0.14, -0.17))),
    ({"outer_brow_raise": 0.4}, ((17, 0.03, -0.17), (19, 0, -0.18), (21, 0.1, -0.24))),
)  # fmt: skip
_SUBPIXEL_BITS = 4


def crease(
    shape: tuple[int, ...], points: Floats, actions: Mapping[str, float], rng: np.random.Generator
) -> np.ndarray:
    """Return the factor by which to shade each pixel."""
    span = layout.eye_span(points)
    lines, sockets = np.zeros((2, *shape), np.uint8)
    for causes, course in _LINES:
        depth = sum(weight * actions[name] for name, weight in causes.items())
        for side in (1, -1) if depth > 0.05 else ():
            places = [
                points[point if side > 0 else layout.MIRRORED[point]] + (side * x * span, y * span)
                for point, x, y in course
            ]
            path = (places + rng.normal(0, 0.012 * span, (3, 2))) * (1 << _SUBPIXEL_BITS)
            ink = min(255 * depth * rng.uniform(0.4, 1.1), 255)
            cv2.polylines(lines, [path.astype(np.int32)], False, (ink,), 1, 16, _SUBPIXEL_BITS)
    for eye in layout.LEFT_EYE, layout.RIGHT_EYE:
        centre = (points[eye].mean(0) - (0, 0.04 * span)).astype(int).tolist()
        axes = round(0.17 * span), round(0.06 * span)
        cv2.ellipse(sockets, centre, axes, 0, 0, 360, (min(255 * actions["brow_lower"], 255),), -1)

    def blurred(ink: np.ndarray, spans: float) -> np.ndarray:
        return cv2.GaussianBlur(ink.astype(np.float32) / 255, (0, 0), spans * span)

    # A furrow is dark, and the skin bunched up beside it catches the light.
    relief = blurred(lines, rng.uniform(0.012, 0.025)) - 0.7 * blurred(lines, 0.05)
    shadow = rng.uniform(0, 0.25) * blurred(sockets, 0.04)
    return 1 - rng.uniform(0.4, 1.0) * span / 64 * relief - shadow
