"""When, and which way up, to look for faces that are not being followed."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from dolor.core.faults import Fault
from dolor.core.records import Image
from dolor.core.vision.detect import TURNS_DEG, Finder, place_of
from dolor.core.vision.fitting import KeyFrame, crop_face

URGENT_INTERVAL_S = 0.4  # four rotations, so a face is found within 2 s of coming into view
ROUTINE_INTERVAL_S = 5.0
HAAR_INTERVAL_S = 12.0  # it costs ten landmark passes, and more for small faces
DARK_LEVEL, BLANK_LEVELS = 24, 1.5
# The scene is a thumbnail. A head coming into it changes several of its cells by much.
CHANGE_LEVELS, ARRIVAL_LEVELS, ARRIVAL_CELLS = 4, 16, 5
_SCENE = 16, 12


class Search:
    """Tries each rotation once for each change of scene, so an empty bed costs next to nothing."""

    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._scene: np.ndarray = np.zeros(_SCENE[::-1], np.uint8)
        self._last: KeyFrame | None = None
        self._attempt = self._urgent_left = self._routine_left = 0
        self._looked_at_s = self._searched_at_s = self._haar_at_s = -math.inf
        self._haar_wanted = True
        self.empty_reason = Fault.NO_FACE

    def lose(self, key: KeyFrame) -> None:
        """Look at once, starting where and how this face lay."""
        self._last, self._attempt, self._urgent_left = key, 0, 2 * len(TURNS_DEG)
        self._looked_at_s = -math.inf

    def new_faces(
        self, picture: Image, time_s: float, followed: Sequence[KeyFrame]
    ) -> list[KeyFrame]:
        if time_s - self._looked_at_s < URGENT_INTERVAL_S - 1e-3:
            return []
        self._looked_at_s = time_s
        mean, spread = (value.item() for value in cv2.meanStdDev(picture[::4, ::4]))
        self.empty_reason = Fault.TOO_DARK if mean < DARK_LEVEL else Fault.NO_FACE
        if spread < BLANK_LEVELS:
            return []
        self._note_changes(picture, followed)
        haar = self._haar_wanted and time_s - self._haar_at_s >= HAAR_INTERVAL_S
        routine = self._routine_left and time_s - self._searched_at_s >= ROUTINE_INTERVAL_S
        if not (self._urgent_left or routine or haar):
            return []
        self._searched_at_s = time_s
        self._urgent_left, self._routine_left = (
            max(self._urgent_left - 1, 0),
            max(self._routine_left - 1, 0),
        )
        if haar:
            self._haar_wanted, self._haar_at_s = False, time_s
        return self._search(picture, followed, haar)

    def _note_changes(self, picture: Image, followed: Sequence[KeyFrame]) -> None:
        scene = cv2.resize(picture[::2, ::2], _SCENE, interpolation=cv2.INTER_AREA)
        change = cv2.absdiff(scene, self._scene)
        cell_px = picture.shape[1] / _SCENE[0]
        for centre, span_px in (place_of(key.points) for key in followed):
            at = round(centre.real / cell_px - 0.5), round(centre.imag / cell_px - 0.5)
            cv2.circle(change, at, round(1.3 * span_px / cell_px), 0, -1)
        if change.max() <= CHANGE_LEVELS:
            return
        self._routine_left = len(TURNS_DEG)
        if not followed or np.count_nonzero(change > ARRIVAL_LEVELS) >= ARRIVAL_CELLS:
            self._urgent_left = max(self._urgent_left, len(TURNS_DEG))
            self._scene, self._haar_wanted = scene, True

    def _search(self, picture: Image, followed: Sequence[KeyFrame], haar: bool) -> list[KeyFrame]:
        last, light = self._last, None
        if last is not None and (faces := self._finder.face_at(picture, last.to_crop, followed)):
            self._last = None if followed else last
            return faces
        if last is not None:
            light = crop_face(picture, last.to_crop)[20:76:2, 24:72:2]
        like = last or (followed[0] if followed else None)
        (cos, sin, _), _ = like.to_crop if like else np.eye(2, 3)
        turn_deg = math.degrees(math.atan2(sin, cos)) + TURNS_DEG[self._attempt % len(TURNS_DEG)]
        self._attempt += 1
        return self._finder.faces(picture, turn_deg, haar, light, followed)
