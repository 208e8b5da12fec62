"""The TFLite networks: landmarks in a crop, its expression, and faces in a whole picture."""

import contextlib
import os
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from dolor.core.errors import InputError
from dolor.core.records import Floats, Image
from dolor.core.safety import MAX_FACES
from dolor.core.vision import relief
from dolor.core.vision.layout import CROP_PX, POINT_COUNT
from dolor.core.vision.names import UNITS

DETECTOR_PX = 128
MIN_DETECTOR_LOGIT = -0.7  # lenient, since the landmark network confirms every hit
# A version 1 network gives points, their visibility, a face score and the units. Version 2 puts
# the camera's direction before the units.
_FACE_SCORE = 3 * POINT_COUNT
_WIDTHS = {1: _FACE_SCORE + 1 + len(UNITS), 2: _FACE_SCORE + 4 + len(UNITS)}


@contextlib.contextmanager
def _without_stderr() -> Iterator[None]:
    """Hide LiteRT's banner and notices: an error must stay a single line."""
    kept = os.dup(2)
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def _interpreter(content: bytes, input_shape: tuple[int, ...]) -> Any:
    try:
        with _without_stderr():
            from ai_edge_litert.interpreter import Interpreter
    except ImportError as error:
        raise InputError(
            f"the TFLite runtime does not load ({error}): "
            "run pip install --force-reinstall --no-deps ai-edge-litert on a 64-bit system"
        ) from None
    with _without_stderr():
        interpreter = Interpreter(model_content=content, num_threads=1)
        if tuple(interpreter.get_input_details()[0]["shape"]) != input_shape:
            raise ValueError(f"a face network does not take a picture of {input_shape}")
        interpreter.allocate_tensors()
    return interpreter


class Fit(NamedTuple):
    points: Floats  # in crop pixels
    visibility_logits: Floats
    face_logit: float
    units: Floats  # the intensity of each of `names.UNITS`
    facing: Floats | None  # the camera's direction as the head has it; (0, 0, 1) is straight ahead


class _GreyNetwork:
    """From a square int8 picture to a row of numbers."""

    def __init__(self, content: bytes, side_px: int, widths: Collection[int]) -> None:
        self._interpreter = _interpreter(content, (1, side_px, side_px, 1))
        (given,) = self._interpreter.get_input_details()
        (taken,) = self._interpreter.get_output_details()
        self._step = given["quantization"][0]
        if not self._step or tuple(taken["shape"]) not in [(1, width) for width in widths]:
            raise ValueError(f"a face network is not int8, or gives {taken['shape'][-1]} numbers")
        self._input = self._interpreter.tensor(given["index"])
        self._output_index = taken["index"]

    def _run(self, picture: np.ndarray, mean: float = 0, spread: float = 1) -> Floats:
        gain, given = 1 / (self._step * spread), self._input()[0, :, :, 0]
        cv2.addWeighted(picture, gain, picture, 0, -gain * mean, given, cv2.CV_8S)
        del given  # LiteRT refuses to run while its input is borrowed
        self._interpreter.invoke()
        return self._interpreter.get_tensor(self._output_index)[0]


class ExpressionNetwork(_GreyNetwork):
    def __init__(self, content: bytes) -> None:
        super().__init__(content, relief.SIDE_PX, [len(UNITS)])

    def units(self, middle: np.ndarray) -> Floats:
        return self._run(relief.relief_of(middle.astype(np.float32)))


class LandmarkNetwork(_GreyNetwork):
    def __init__(self, content: bytes) -> None:
        super().__init__(content, CROP_PX, _WIDTHS.values())

    def fit(self, crop: np.ndarray) -> Fit:
        """Find the points in a crop. Its brightness and contrast are taken out first."""
        mean, spread = (value.item() for value in cv2.meanStdDev(crop))
        values = self._run(crop, mean, max(spread, 0.5))
        return Fit(
            values[: 2 * POINT_COUNT].reshape(-1, 2),
            values[2 * POINT_COUNT : _FACE_SCORE],
            float(values[_FACE_SCORE]),
            values[-len(UNITS) :],
            values[_FACE_SCORE + 1 : -len(UNITS)] if len(values) == _WIDTHS[2] else None,
        )


class FaceDetector:
    """MediaPipe's short-range BlazeFace."""

    def __init__(self, content: bytes) -> None:
        self._interpreter = _interpreter(content, (1, DETECTOR_PX, DETECTOR_PX, 3))
        self._input = self._interpreter.tensor(self._interpreter.get_input_details()[0]["index"])
        self._output_indices = [each["index"] for each in self._interpreter.get_output_details()]
        # Two anchors at each cell of a 16 x 16 grid, then six at each of an 8 x 8 one.
        self._anchors_px = np.vstack(
            [
                (np.indices((cells, cells))[::-1].reshape(2, -1).T.repeat(repeats, 0) + 0.5)
                * (DETECTOR_PX / cells)
                for cells, repeats in ((16, 2), (8, 6))
            ]
        )

    def outputs(self, picture: Image) -> tuple[Floats, Floats]:
        """Return each anchor's box and key points, and its logit."""
        colour = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
        cv2.addWeighted(colour, 2 / 255, colour, 0, -1, self._input()[0], cv2.CV_32F)
        self._interpreter.invoke()
        boxes, logits = (self._interpreter.get_tensor(index)[0] for index in self._output_indices)
        return boxes, logits[:, 0]

    def faces(self, picture: Image, min_logit: float = MIN_DETECTOR_LOGIT) -> list[Floats]:
        """Return the two eyes, the nose tip and the mouth of each face, surest first."""
        boxes, logits = self.outputs(picture)
        left = np.flatnonzero(logits > min_logit)
        faces: list[Floats] = []
        while len(left) and len(faces) < MAX_FACES:
            best = logits[left].argmax()
            centres = boxes[left, :2] + self._anchors_px[left]
            same = np.hypot(*(centres - centres[best]).T) <= abs(boxes[left[best], 2]) / 2
            same[best] = True
            marks = boxes[left[same], 4:12].reshape(-1, 4, 2) + self._anchors_px[left[same], None]
            faces.append(marks.mean(0))
            left = left[~same]
        return faces
