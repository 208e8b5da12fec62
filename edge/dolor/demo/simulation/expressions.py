"""Move an upright portrait along facial action units, and its landmarks with it.

Lengths are in eye spans. Units follow Ekman and Friesen's Facial Action Coding System.
"""

from typing import NamedTuple

import cv2
import numpy as np

from dolor.core.records import Floats, Image
from dolor.core.vision import layout
from dolor.demo.simulation.creases import crease


class Actions(NamedTuple):
    """Intensities, from 0 to about 1."""

    inner_brow_raise: float = 0  # AU1
    outer_brow_raise: float = 0  # AU2
    brow_lower: float = 0  # AU4
    eyes_widen: float = 0  # AU5
    cheek_raise: float = 0  # AU6
    lid_tighten: float = 0  # AU7
    nose_wrinkle: float = 0  # AU9
    lip_raise: float = 0  # AU10
    smile: float = 0  # AU12
    corner_drop: float = 0  # AU15
    pucker: float = 0  # AU18
    lip_stretch: float = 0  # AU20
    lip_press: float = 0  # AU24
    lips_part: float = 0  # AU25, with the teeth showing
    jaw_drop: float = 0  # AU26
    eyes_close: float = 0  # AU43


# Action, left landmark, offset from it, reach in x and y, and the pull at full intensity.
# Each is mirrored on the right, and one on the midline therefore pulls twice.
_PULLS = (
    ("inner_brow_raise", 21, (0, -0.02), (0.15, 0.11), (0, -0.075)),
    ("outer_brow_raise", 18, (0.03, -0.03), (0.20, 0.12), (0, -0.085)),
    ("brow_lower", 21, (-0.03, 0), (0.14, 0.11), (0.045, 0.055)),
    ("brow_lower", 19, (0, 0), (0.18, 0.10), (0.005, 0.035)),
    ("cheek_raise", 41, (0, 0.17), (0.20, 0.13), (0, -0.05)),
    ("cheek_raise", 17, (0.03, 0), (0.12, 0.09), (0.005, 0.02)),
    ("nose_wrinkle", 31, (-0.02, -0.06), (0.13, 0.16), (-0.012, -0.055)),
    ("nose_wrinkle", 27, (-0.06, -0.08), (0.10, 0.09), (0.005, 0.02)),
    ("nose_wrinkle", 51, (0, 0), (0.22, 0.13), (0, -0.015)),
    ("lip_raise", 49, (0, -0.03), (0.15, 0.14), (-0.008, -0.05)),
    ("smile", 48, (-0.03, 0), (0.15, 0.17), (-0.085, -0.075)),
    ("corner_drop", 48, (0, 0.02), (0.11, 0.13), (-0.01, 0.06)),
    ("corner_drop", 57, (0, 0.04), (0.16, 0.14), (0, -0.018)),
    ("pucker", 48, (0, 0), (0.16, 0.16), (0.075, 0)),
    ("lip_stretch", 48, (-0.02, 0.02), (0.16, 0.16), (-0.07, 0.015)),
    ("lip_press", 51, (0, -0.02), (0.24, 0.05), (0, 0.014)),
    ("lip_press", 57, (0, 0.02), (0.24, 0.06), (0, -0.022)),
)


def pose_face(
    image: Image, points: Floats, actions: Actions, rng: np.random.Generator
) -> tuple[Image, Floats]:
    """Return the portrait and its 66 points. `rng` varies how this face does each action."""
    span = layout.eye_span(points)
    picture, points = image.astype(np.float32), points.astype(np.float32)
    for eye in layout.LEFT_EYE, layout.RIGHT_EYE:
        _move_lids(picture, points, eye, span, actions, rng)
    picture = _open_mouth(picture, points, span, actions, rng)
    picture, points = _pull_skin(picture, points, span, actions, rng)
    picture *= crease(picture.shape, points, actions._asdict(), rng)
    return picture.clip(0, 255).astype(np.uint8), points


def _grid(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    indices: np.ndarray = np.indices(picture.shape, np.float32)
    return indices[1], indices[0]


def _sample(picture: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    maps = x.astype(np.float32), y.astype(np.float32)
    return cv2.remap(picture, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _move_lids(
    picture: np.ndarray,
    points: np.ndarray,
    eye: list[int],
    span: float,
    actions: Actions,
    rng: np.random.Generator,
) -> None:
    """Slide the lids over the eye in place. The lashes travel with them and the skin stretches."""
    (left_x, left_y), (right_x, right_y) = points[eye[0]], points[eye[3]]
    rise = min(0.3 * actions.lid_tighten + 0.15 * actions.cheek_raise, 0.45)
    fall = 0.3 * actions.lid_tighten + 0.1 * actions.brow_lower - 0.3 * actions.eyes_widen
    fall += (1 - rise - fall) * min(actions.eyes_close, 1)
    if right_x - left_x < 3 or not (rise or fall):
        return
    upper_y, lower_y = points[eye[1:3], 1], points[eye[4:], 1]
    gap = max(float(lower_y.mean() - upper_y.mean()), 0.1)
    middle_y = (left_y + right_y) / 2
    rows = np.arange(picture.shape[0], dtype=np.float32)
    x, y = _grid(picture)
    lashes = np.zeros_like(picture)
    for column in range(max(int(left_x) + 1, 0), min(int(right_x) + 1, picture.shape[1])):
        along = (column - left_x) / (right_x - left_x)
        arch = 1.1 * (4 * along * (1 - along)) ** 0.7
        chord = left_y + along * (right_y - left_y)
        top = chord + arch * (upper_y.mean() - middle_y)
        bottom = top + arch * gap
        new_top, new_bottom = top + fall * arch * gap, bottom - rise * arch * gap + 0.01
        lash, skin = 0.02 * span, 0.13 * span
        # The lids cover the eyeball without squashing it.
        seen = (top, bottom) if fall < 0 else (new_top, new_bottom)
        shown = [top - skin, new_top - lash, new_top, new_top + 0.005, new_bottom]
        taken = [top - skin, top - lash, top - 0.7 * max(fall, 0), *seen]
        shown += [new_bottom + 0.5, bottom + skin]
        taken += [bottom + 0.5 + max(fall, 0), bottom + skin]
        y[:, column] += np.interp(rows, shown, np.subtract(taken, shown))
        lashes[:, column] = arch * np.exp(-(((rows - new_top) / (0.016 * span)) ** 2))
    shade = rng.uniform(0.1, 0.5) * max(fall, 0)
    picture[:] = _sample(picture, x, y) * (1 - shade * lashes)
    points[eye[1:3], 1] += fall * (lower_y[::-1] - upper_y)
    points[eye[4:], 1] -= rise * (lower_y - upper_y[::-1])


def _open_mouth(
    picture: np.ndarray, points: np.ndarray, span: float, actions: Actions, rng: np.random.Generator
) -> np.ndarray:
    """Part the lips along their seam and paint what lies behind. Moves `points` in place."""
    parted_px = max(float(points[64, 1] - points[61, 1]) - 0.01 * span, 0)
    teeth_px = max(0.11 * span * actions.lips_part - 2 * parted_px, 0)
    jaw_px = 0.3 * span * actions.jaw_drop
    left_x, right_x = points[48, 0], points[54, 0]
    if teeth_px + jaw_px < 0.5 or right_x - left_x < 3:
        return picture
    seam = np.vstack([points[48], (points[60:63] + points[65:62:-1]) / 2, points[54]])
    squareness = rng.uniform(0.4, 0.9)

    def shifts(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the height under the seam, and the shifts of the upper and the lower side."""
        under = y - np.interp(x, *seam.T)
        along = np.clip((x - left_x) / (right_x - left_x), 0, 1)
        lips = (4 * along * (1 - along)) ** squareness
        up = -0.35 * teeth_px * lips * np.exp(-((under / (0.2 * span)) ** 2))
        chin = np.exp(-(((x - seam[2, 0]) / (0.75 * span)) ** 2))
        near = np.exp(-((under / (0.35 * span)) ** 2))
        down = (0.65 * teeth_px + 0.6 * jaw_px) * lips * near + 0.6 * jaw_px * chin * (1 - near)
        corners = 0.4 * jaw_px * chin * np.clip(1 + under / (0.25 * span), 0, 1)
        return under, up + corners * (1 - lips), down + corners

    x, y = _grid(picture)
    under, up, down = shifts(x, y)
    below = under > (up + down) / 2
    for _ in range(2):  # the shifts are given where the skin starts, so search for that place
        _, up, down = shifts(x, y - np.where(below, down, up))
    _, top, bottom = shifts(x, y - under)
    inside = np.clip(np.minimum(under - top, bottom - under) + 0.5, 0, 1)
    inside *= np.clip(bottom - top, 0, 1)
    skin = float(np.median(picture[picture.shape[0] // 2]))
    teeth = np.clip(0.9 * teeth_px + rng.uniform(0, 0.04) * span - (under - top), 0, 1)
    bite = 1 - rng.uniform(0, 0.6) * np.exp(-((under - top - 0.55 * teeth_px) ** 2))
    front = np.exp(-(((x - seam[2, 0]) / (0.42 * (right_x - left_x))) ** 4))
    behind = skin * (rng.uniform(0.1, 0.3) + rng.uniform(0.5, 1.1) * teeth * bite * front)
    opened = _sample(picture, x, y - np.where(below, down, up))
    point_under, up, down = shifts(*points.T)
    lower_side = point_under > 0
    lower_side[48:] = np.isin(np.arange(48, 66), (55, 56, 57, 58, 59, 63, 64, 65))
    points[:, 1] += np.where(lower_side, down, up)
    return (opened + inside * (behind - opened)).astype(np.float32)


def _pull_skin(
    picture: np.ndarray, points: np.ndarray, span: float, actions: Actions, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    sides = [
        (
            points[point if side > 0 else layout.MIRRORED[point]]
            + np.multiply(offset, (side * span, span)),
            np.multiply(reach, span * rng.uniform(0.85, 1.2)),
            np.multiply(pull, (side * span, span)) * getattr(actions, name) * rng.uniform(0.7, 1.3),
        )
        for name, point, offset, reach, pull in _PULLS
        for side in (1, -1)
    ]
    centres, reaches, pulls = (np.array(column) for column in zip(*sides, strict=True))

    def falloff(places: np.ndarray, axis: int) -> np.ndarray:
        return np.exp(-0.5 * ((places[:, None] - centres[:, axis]) / reaches[:, axis]) ** 2)

    x, y = _grid(picture)
    across, down = falloff(x[0], 0), falloff(y[:, 0], 1)
    field = [((down * pull) @ across.T).astype(np.float32) for pull in pulls.T]
    start_x, start_y = x, y
    for _ in range(3):
        back_x, back_y = (_sample(part, start_x, start_y) for part in field)
        start_x, start_y = x - back_x, y - back_y
    shift = (falloff(points[:, 0], 0) * falloff(points[:, 1], 1)) @ pulls
    return _sample(picture, start_x, start_y), points + shift
