"""What the skin shows: wrinkles as gradients, and local binary patterns."""

import cv2
import numpy as np

from dolor.core.records import Floats
from dolor.core.vision import layout
from dolor.core.vision.fitting import KeyFrame, crop_face
from dolor.core.vision.names import CREASE_COLUMNS, CREASE_ROWS, GRADIENTS, LBP_BINS, WRINKLES

ALIGNED_PX = 64
_PATCH_PX = 7
# The two patches of each region. A patch's centre is a blend of landmarks.
_REGIONS: dict[str, tuple[dict[int, float], ...]] = {
    "nasal_root": ({27: 1}, {28: 1}),
    "nasolabial_left": ({31: 0.8, 2: 0.2}, {31: 0.35, 48: 0.45, 3: 0.2}),
    "nasolabial_right": ({35: 0.8, 14: 0.2}, {35: 0.35, 54: 0.45, 13: 0.2}),
    "glabella": ({21: 0.5, 22: 0.5}, {21: 0.35, 22: 0.35, 27: 0.3}),
    "eye_wrinkles": ({36: 0.35, 39: 0.4, 48: 0.25}, {45: 0.35, 42: 0.4, 54: 0.25}),
}
_CENTRES = np.array(
    [
        [patch.get(point, 0) for point in range(layout.POINT_COUNT)]
        for name in GRADIENTS + WRINKLES
        for patch in _REGIONS[name]
    ]
)
_SMOOTH = np.array([1, 4, 6, 4, 1], np.float32) / 16
_SLOPE = np.array([-1, -2, 0, 2, 1], np.float32) / 8
_CORE = np.s_[16:72, 26:70]
_FOREHEAD_TO_CHIN = np.s_[:88, 20:76]


def _uniform_bins() -> np.ndarray:
    """Give each pattern with at most two transitions its own bin, and the rest the last."""
    turned = [code ^ ((code << 1 | code >> 7) & 255) for code in range(256)]
    uniform = np.array([bits.bit_count() <= 2 for bits in turned])
    return np.where(uniform, uniform.cumsum() - 1, LBP_BINS - 1)


_BIN_OF_CODE = _uniform_bins()
_NEIGHBOURS = ((1, 2), (0, 2), (0, 1), (0, 0), (1, 0), (2, 0), (2, 1), (2, 2))


def _slopes(face: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (
        cv2.sepFilter2D(face, cv2.CV_32F, _SLOPE, _SMOOTH),
        cv2.sepFilter2D(face, cv2.CV_32F, _SMOOTH, _SLOPE),
    )


def wrinkles(key: KeyFrame) -> tuple[Floats, float, float]:
    """Return each region's mean gradient over the face's brightness, then that brightness and the
    face's sharpness. The crop has a fixed scale, which takes out the face's size."""
    across, down = _slopes(key.crop)
    slope = np.sqrt(across * across + down * down)  # cv2.magnitude's last bit varies between runs
    brightness, contrast = (value.item() for value in cv2.meanStdDev(key.crop[_CORE]))
    centres = (key.crop_points.T @ _CENTRES.T).astype(np.float32)
    patches = cv2.remap(
        cv2.blur(slope, (_PATCH_PX, _PATCH_PX)), centres[0], centres[1], cv2.INTER_LINEAR
    )
    pairs = patches.ravel()
    sharpness = cv2.mean(slope[_CORE])[0] / max(contrast, 1)
    return (pairs[::2] + pairs[1::2]) * (0.5 / max(brightness, 1)), brightness, sharpness


def crease_map(key: KeyFrame) -> Floats:
    """Return the gradients across and down in a grid from forehead to chin, over the brightness.

    The two sides of the face are added, which halves what a model must learn.
    """
    face = crop_face(key.crop, key.centring)
    slopes = cv2.merge([np.abs(slope[_FOREHEAD_TO_CHIN]) for slope in _slopes(face)])
    cells = cv2.resize(slopes, (2 * CREASE_COLUMNS - 1, CREASE_ROWS), interpolation=cv2.INTER_AREA)
    folded = (cells + cells[:, ::-1])[:, :CREASE_COLUMNS]
    return folded.ravel().astype(np.float64) / max(cv2.mean(face[_CORE])[0], 1)


def aligned_face(key: KeyFrame) -> np.ndarray:
    return cv2.warpAffine(
        key.crop, key.centring * 0.8 - ((0, 0, 6.4), (0, 0, 6.4)), (ALIGNED_PX, ALIGNED_PX)
    )


def lbp_histogram(face: np.ndarray) -> Floats:
    """Return the shares of the 59 uniform 3 x 3 patterns in each quarter of a picture."""
    height, width = face.shape
    centre = face[1:-1, 1:-1]
    codes = np.zeros(centre.shape, np.uint8)
    for row, column in _NEIGHBOURS:
        neighbour = face[row : height - 2 + row, column : width - 2 + column]
        codes += codes + (neighbour >= centre)
    top, bottom = codes[: len(codes) // 2], codes[len(codes) // 2 :]
    middle = (width - 2) // 2
    quarters = top[:, :middle], top[:, middle:], bottom[:, :middle], bottom[:, middle:]
    counts = (np.bincount(quarter.ravel(), minlength=256) for quarter in quarters)
    return np.concatenate([np.bincount(_BIN_OF_CODE, c, LBP_BINS) for c in counts]) / codes.size
