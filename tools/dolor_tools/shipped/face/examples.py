"""Training examples for the face head: pain-free portraits, moved into pain and out of it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from joblib import Parallel, delayed

from dolor.core.baseline import FaceBaseline
from dolor.core.records import Floats, Frame, Image
from dolor.core.settings import VisionSettings
from dolor.core.vision.channel import FaceChannel
from dolor.core.vision.records import FaceModel
from dolor.demo.simulation.expressions import pose_face
from dolor.demo.simulation.patient import HEIGHT_PX, WIDTH_PX, SensorNoise
from dolor_tools.shipped.face.expressions import BROADER_SMILE, NO_PAIN, PAIN, draw_actions
from dolor_tools.shipped.face.portraits import PORTRAIT_PX, Portraits, is_held_out, person_of

FAIRFACE_PEOPLE = 500
LONDON_ROUNDS = 4
BROADER_SMILES = 2
_SHOT_S = 7
_FRAME_TIMES_S = np.arange(0.5, _SHOT_S + 0.1, 0.5).tolist()


@dataclass(frozen=True)
class Example:
    person: str
    expression: str
    pain: bool
    views: Floats  # as `Baseline.views` gives them


class _Camera:
    """Holds still pictures before the device's own face channel, one after another."""

    def __init__(self, face_model: FaceModel, rng: np.random.Generator) -> None:
        self._face = FaceChannel(face_model, VisionSettings())
        self._rng = rng
        self._noise = SensorNoise()
        self._time_s = 0.0
        self.new_person()

    def new_person(self) -> None:
        self._scale = self._rng.uniform(0.55, 1.0)
        self._light = 1 if self._rng.random() < 0.7 else self._rng.uniform(0.15, 0.6)
        self._face.forget()

    def measure(self, portrait: Image) -> Floats | None:
        """Return the features, with the head a little turned, nodded and differently lit."""
        rng, centre = self._rng, PORTRAIT_PX / 2
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * centre
        turn = self._scale * np.exp(complex(rng.normal(0, 0.05), rng.normal(0, 0.08)))
        placed = (corners + rng.normal(0, 4, (4, 2))) @ (1, 1j) * turn
        target = np.column_stack([placed.real + WIDTH_PX / 2, placed.imag + HEIGHT_PX / 2])
        transform = cv2.getPerspectiveTransform(
            (corners + centre).astype(np.float32), target.astype(np.float32)
        )
        lit = 255 * self._light * (portrait / 255) ** math.exp(rng.normal(0, 0.1))
        picture: np.ndarray = cv2.warpPerspective(
            lit.astype(np.uint8), transform, (WIDTH_PX, HEIGHT_PX), borderMode=cv2.BORDER_REPLICATE
        )
        for offset_s in _FRAME_TIMES_S:
            self._face.push(Frame(self._time_s + offset_s, self._noise.add(picture)))
        self._time_s += _SHOT_S
        return self._face.read(self._time_s)[0].values


def _examples(portraits: Portraits, indices: list[int], face_model: FaceModel) -> list[Example]:
    cv2.setNumThreads(1)
    rng = np.random.default_rng(indices)
    camera = _Camera(face_model, rng)
    baseline = FaceBaseline()
    examples = []
    for index in indices:
        name, image = portraits.names[index], portraits.image(index)
        person = person_of(name)
        points = portraits.points[index, :, :2]
        others = [i for i, other in enumerate(portraits.names) if other.startswith(f"{person}/")]
        camera.new_person()
        # One in six is asleep while the baseline is taken.
        resting = NO_PAIN["sleep" if rng.random() < 1 / 6 else "rest"]
        calm = camera.measure(pose_face(image, points, draw_actions(resting, rng), rng)[0])
        if calm is None:
            continue
        baseline.restore(calm[None])
        shots = [("real", portraits.image(other)) for other in others or [index]]
        for other in (i for i in others if portraits.names[i].endswith("smiling_front.jpg")):
            for _ in range(BROADER_SMILES):
                smiling = portraits.image(other), portraits.points[other, :, :2]
                actions = draw_actions(BROADER_SMILE, rng)
                shots.append(("broader smile", pose_face(*smiling, actions, rng)[0]))
        for kind in [*PAIN, *rng.choice(list(NO_PAIN), 7, replace=False).tolist()]:
            actions = draw_actions((PAIN | NO_PAIN)[kind], rng)
            shots.append((kind, pose_face(image, points, actions, rng)[0]))
        for kind, shot in shots:
            if (values := camera.measure(shot)) is not None:
                examples.append(Example(person, kind, kind in PAIN, baseline.views(values)))
    return examples


def _is_restful(points: Floats) -> bool:
    """Say whether a face looks ahead with its eyes open and its mouth shut and unsmiling."""
    span = np.linalg.norm(points[45] - points[36])
    return bool(
        abs(points[45, 2] - points[36, 2]) < 0.35 * span
        and np.linalg.norm(points[54] - points[48]) < 0.62 * span
        and points[64, 1] - points[61, 1] < 0.03 * span
        and points[40, 1] - points[38, 1] > 0.065 * span
    )


def make_examples(portraits: Portraits, face_model: FaceModel) -> list[Example]:
    kept = [(i, name) for i, name in enumerate(portraits.names) if not is_held_out(name)]
    london = [i for i, name in kept if name.endswith("neutral_front.jpg")]
    restful = [i for i, name in kept if "fairface" in name and _is_restful(portraits.points[i])]
    people = london * LONDON_ROUNDS + restful[:FAIRFACE_PEOPLE]
    jobs = (delayed(_examples)(portraits, people[part::8], face_model) for part in range(8))
    return [example for part in Parallel(-1)(jobs) for example in part]
