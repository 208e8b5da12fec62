"""A drawn patient who follows a script, with signals to match."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from dolor.core.bundle.codec import load_bundle
from dolor.core.records import Floats, Frame, Image, Sample, Tick
from dolor.core.vision.shape import ShapeModel
from dolor.demo.simulation.drawing import PILLOW_LEVEL, SIDE_PX, draw_face
from dolor.demo.simulation.expressions import Actions, pose_face
from dolor.demo.simulation.signals import SimulatedSignals

FRAMES_PER_S = 10
WIDTH_PX, HEIGHT_PX = 320, 240
NOISE_LEVELS = 2.0
STRENGTH_STEPS = 20
ONSET_S = 0.5
EXPRESSIONS = {
    "calm": Actions(),
    "smile": Actions(smile=1, cheek_raise=0.5, lips_part=0.7),
    "pain": Actions(
        brow_lower=1,
        cheek_raise=0.9,
        lid_tighten=1,
        nose_wrinkle=0.7,
        lip_raise=0.6,
        lip_stretch=0.5,
        lips_part=0.7,
        eyes_close=0.8,
    ),
    "sleep": Actions(eyes_close=1),
    "yawn": Actions(jaw_drop=1, eyes_close=0.8, lid_tighten=0.4, inner_brow_raise=0.3),
    "chew": Actions(jaw_drop=0.25, pucker=0.3),
    "surprise": Actions(inner_brow_raise=1, outer_brow_raise=1, eyes_widen=1, jaw_drop=0.4),
}
# A script may also say "absent" (an empty pillow) and "dark" (lights off).
Script = Sequence[tuple[str, float]]
DEMO_SCRIPT: Script = (("calm", 35), ("smile", 15), ("calm", 8), ("pain", 25), ("calm", 37))


@functools.cache
def resting_face() -> tuple[Image, Floats]:
    return draw_face(ShapeModel(load_bundle().face_model["shape.npz"]).mean)


@functools.cache
def _posed(expression: str, step: int) -> tuple[Image, Floats]:
    actions = Actions(*(unit * step / STRENGTH_STEPS for unit in EXPRESSIONS[expression]))
    return pose_face(*resting_face(), actions, np.random.default_rng(0))


def portrait(expression: str, strength: float = 1) -> tuple[Image, Floats]:
    """Return the drawn face with this expression, and its 66 points."""
    return _posed(expression, round(strength * STRENGTH_STEPS))


def placement(
    x_px: float = 160, y_px: float = 120, turn_deg: float = 0, scale: float = 0.85
) -> Floats:
    """Return the transform that lays a portrait's centre at this place in the frame."""
    transform = cv2.getRotationMatrix2D((SIDE_PX / 2, SIDE_PX / 2), turn_deg, scale)
    return transform + ((0, 0, x_px - SIDE_PX / 2), (0, 0, y_px - SIDE_PX / 2))


def scene(*faces: tuple[Image, Floats]) -> Image:
    """Return a frame with each portrait laid on the pillow by its placement."""
    frame = np.full((HEIGHT_PX, WIDTH_PX), PILLOW_LEVEL, np.uint8)
    for face, transform in faces:
        size = WIDTH_PX, HEIGHT_PX
        cv2.warpAffine(face, transform, size, frame, borderMode=cv2.BORDER_TRANSPARENT)
    return frame


class SensorNoise:
    def __init__(self, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)
        grain = self._rng.standard_normal((2 * HEIGHT_PX, 2 * WIDTH_PX), np.float32)
        self._grain = (grain * NOISE_LEVELS).round().astype(np.int8)

    def add(self, picture: Image) -> Image:
        y, x = self._rng.integers((HEIGHT_PX, WIDTH_PX))
        grain = self._grain[y : y + picture.shape[0], x : x + picture.shape[1]]
        return np.asarray(cv2.add(picture, grain, dtype=cv2.CV_8U), np.uint8)


class SimulatedPatient:
    """Plays the script over and over: each entry is an expression and its length in seconds."""

    def __init__(self, seed: int = 0, script: Script = DEMO_SCRIPT, signals: bool = True) -> None:
        self._seed = seed
        self._script = script
        self._signals = signals

    def expression_at(self, time_s: float) -> str:
        return self._scripted(time_s)[0]

    def samples(self, seconds: float | None = None) -> Iterator[Sample]:
        noise = SensorNoise(self._seed)
        signals = SimulatedSignals(self._seed) if self._signals else None
        for index in itertools.count():
            time_s = index / FRAMES_PER_S
            if seconds is not None and time_s > seconds:
                return
            yield Frame(time_s, noise.add(self._picture(time_s)))
            if index and index % FRAMES_PER_S == 0:
                if signals:
                    pain = float(self.expression_at(time_s - 1) == "pain")
                    yield from signals.blocks(time_s - 1, time_s, pain)
                yield Tick(time_s)

    def _scripted(self, time_s: float) -> tuple[str, float]:
        """Return the expression, and its strength as it comes and goes."""
        time_s %= sum(length_s for _, length_s in self._script)
        for expression, length_s in self._script:
            if time_s < length_s:
                return expression, min(time_s, length_s - time_s, ONSET_S) / ONSET_S
            time_s -= length_s
        return self._script[-1][0], 0

    def _picture(self, time_s: float) -> Image:
        expression, strength = self._scripted(time_s)
        if expression == "absent":
            return scene()
        if expression == "dark":
            return np.full((HEIGHT_PX, WIDTH_PX), 2, np.uint8)
        breath = math.sin(time_s * math.tau / 4 + self._seed)
        place = placement(y_px=120 + 0.5 * breath, turn_deg=2 * math.sin(time_s / 9 + self._seed))
        return scene((portrait(expression, strength)[0], place))
