"""Deciding which face is the patient's. When in doubt, none is."""

import math

import cv2
import numpy as np

from dolor.core.vision.detect import place_of
from dolor.core.vision.fitting import KeyFrame, crop_face

NEAR_EYE_SPANS = 1.5  # two heads side by side are further apart than this
MAX_SIZE_RATIO = 1.6
MIN_LIKENESS = 0.72
VISITOR_MEMORY_S = 60.0
CROWD_MEMORY_S = 5.0  # one of two faces is often missed for a moment
# Longer than it takes for the technical alert to fetch a nurse, who sees who is in the bed.
ADOPT_STRANGER_AFTER_S = 75.0


def _looks(key: KeyFrame) -> np.ndarray:
    face = crop_face(key.crop, key.centring).astype(np.float32)
    detail = cv2.GaussianBlur(face, (0, 0), 1.2) - cv2.GaussianBlur(face, (0, 0), 5)
    inner = detail[10:78:2, 22:74:2].ravel()
    return inner / (np.linalg.norm(inner) + 1e-6)


class PatientLock:
    def __init__(self) -> None:
        self._first_looks: np.ndarray | None = None
        self._visitors: list[tuple[complex, float]] = []
        self._visitors_seen_s = self._crowd_seen_s = -math.inf
        self._stranger_since_s = self._stranger_seen_s = -math.inf

    def note_visitors(self, time_s: float, faces: list[KeyFrame], patient: KeyFrame) -> None:
        centre, size_px = place_of(patient.points)
        places = [place_of(face.points) for face in faces]
        if others := [place for place in places if abs(place[0] - centre) > size_px]:
            self._visitors, self._visitors_seen_s = others, time_s

    def choose(
        self, time_s: float, faces: list[KeyFrame], last: KeyFrame | None
    ) -> KeyFrame | None:
        """Return the patient's face among these, given the one that was last followed."""
        if last is None or self._first_looks is None:
            self._crowd_seen_s = time_s if len(faces) > 1 else self._crowd_seen_s
            alone = time_s - self._crowd_seen_s > CROWD_MEMORY_S
            return self._adopt(faces[0]) if alone else None
        visited = time_s - self._visitors_seen_s < VISITOR_MEMORY_S
        near = [face for face in faces if self._is_near(face, last, visited)]
        if len(near) == 1:
            self.note_visitors(time_s, faces, near[0])
            return near[0]
        alike = [face for face in faces if self._likeness(face) >= MIN_LIKENESS]
        if len(alike) == 1 and not (visited and self._is_at_a_visitor(alike[0])):
            return alike[0]
        if len(faces) > 1 or visited or time_s - self._stranger_seen_s > 10:
            self._stranger_since_s = time_s
        self._stranger_seen_s = time_s
        adopt = time_s - self._stranger_since_s >= ADOPT_STRANGER_AFTER_S
        return self._adopt(faces[0]) if adopt else None

    def _adopt(self, face: KeyFrame) -> KeyFrame:
        self._first_looks = _looks(face)
        return face

    def _likeness(self, face: KeyFrame) -> float:
        return 0.0 if self._first_looks is None else float(_looks(face) @ self._first_looks)

    def _is_near(self, face: KeyFrame, last: KeyFrame, visited: bool) -> bool:
        (centre, size_px), (was, was_px) = place_of(face.points), place_of(last.points)
        if visited and self._is_at_a_visitor(face):
            return False
        same_size = 1 / MAX_SIZE_RATIO < size_px / was_px < MAX_SIZE_RATIO
        return same_size and abs(centre - was) < NEAR_EYE_SPANS * was_px

    def _is_at_a_visitor(self, face: KeyFrame) -> bool:
        centre = place_of(face.points)[0]
        return any(abs(centre - place) < size_px for place, size_px in self._visitors)
