"""When, and which way up, to look for faces that are not being followed."""

import functools
import itertools
import math
from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from dolor.core.faults import Fault
from dolor.core.records import Image
from dolor.core.vision.detect import TURNS_DEG, Finder
from dolor.core.vision.fitting import KeyFrame, crop_face

LOOK_INTERVAL_S = 0.4  # four rotations, so a face is found within 2 s of coming into view
EARLIEST_LOOK_S = 0.3  # if the picture is at hand, which saves making another
# In a scene that never stops changing, with no face and with one.
EMPTY_INTERVAL_S, ROUTINE_INTERVAL_S = 1.0, 5.0
HAAR_INTERVAL_S = 30.0  # it costs twenty landmark passes
DARK_LEVEL, BLANK_LEVELS = 24, 1.5
# The scene is a thumbnail. A head coming into it takes several cells well out of their usual range.
CHANGE_LEVELS, ARRIVAL_LEVELS, ARRIVAL_CELLS = 4, 16, 5
_SCENE = 16, 12
_FORGETTING = 0.0025  # of a cell's range at each look, so it lasts about two minutes
_ROUTINE_TURNS_DEG = tuple(turn for other in TURNS_DEG[1:] for turn in (0, other))


class Search:
    """Tries each rotation at once when something arrives, and seldom when something only stirs."""

    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._searched_scene = np.full(_SCENE[::-1], -255.0)
        self._range: np.ndarray | None = None  # each cell's darkest and brightest level of late
        self._last: KeyFrame | None = None
        self._urgent_turns_deg: deque[int] = deque()
        self._routine_turns_deg = itertools.cycle(_ROUTINE_TURNS_DEG)
        self._routine_left = 0
        self._looked_at_s = self._searched_at_s = self._haar_at_s = -math.inf
        self._haar_wanted = True
        self.empty_reason = Fault.NO_FACE

    def lose(self, key: KeyFrame) -> None:
        """Look at once, starting where and how this face lay."""
        self._last, self._looked_at_s = key, -math.inf
        self._urgent_turns_deg = deque((0, *_ROUTINE_TURNS_DEG))
        self._range = _range_of(self._searched_scene)  # its return must be an arrival

    def is_due(self, time_s: float, interval_s: float = LOOK_INTERVAL_S) -> bool:
        return time_s - self._looked_at_s >= interval_s - 1e-3

    def new_faces(
        self, picture: Image, time_s: float, followed: Sequence[KeyFrame]
    ) -> list[KeyFrame]:
        if not self.is_due(time_s, EARLIEST_LOOK_S):
            return []
        self._looked_at_s = time_s
        small = cv2.resize(picture, (80, 60), interpolation=cv2.INTER_NEAREST)
        mean, spread = (value.item() for value in cv2.meanStdDev(small))
        self.empty_reason = Fault.TOO_DARK if mean < DARK_LEVEL else Fault.NO_FACE
        scene = cv2.resize(small, _SCENE, interpolation=cv2.INTER_AREA).astype(float)
        if spread < BLANK_LEVELS:
            self._searched_scene, self._range = scene, _range_of(scene)
            return []
        self._note_changes(scene, _cells_apart_from(followed, picture.shape))
        haar = self._haar_wanted and time_s - self._haar_at_s >= HAAR_INTERVAL_S
        interval_s = ROUTINE_INTERVAL_S if followed else EMPTY_INTERVAL_S
        if self._urgent_turns_deg:
            turn_deg = self._urgent_turns_deg.popleft()
        elif haar:
            turn_deg = 0
        elif self._routine_left and time_s - self._searched_at_s >= interval_s:
            turn_deg, self._routine_left = next(self._routine_turns_deg), self._routine_left - 1
        else:
            return []
        self._searched_scene, self._searched_at_s = scene, time_s
        if haar := haar and turn_deg == 0:
            self._haar_wanted, self._haar_at_s = False, time_s
        return self._search(picture, followed, turn_deg, haar)

    def _note_changes(self, scene: np.ndarray, watched: np.ndarray) -> None:
        change_levels = cv2.norm(scene, self._searched_scene, cv2.NORM_INF, watched.view(np.uint8))
        if change_levels > CHANGE_LEVELS:
            self._routine_left = len(_ROUTINE_TURNS_DEG)
        usual = self._range
        if usual is None or _is_unusual(scene, usual, watched):
            self._urgent_turns_deg += [t for t in TURNS_DEG if t not in self._urgent_turns_deg]
            self._haar_wanted = True
            darkest, brightest = _range_of(scene) if usual is None else usual
            usual = np.array([np.minimum(darkest, scene), np.maximum(brightest, scene)])
        self._range = usual + _FORGETTING * (scene - usual)

    def _search(
        self, picture: Image, followed: Sequence[KeyFrame], turn_deg: float, haar: bool
    ) -> list[KeyFrame]:
        last, light = self._last, None
        if last is not None:
            if faces := self._finder.face_at(picture, last.to_crop, followed):
                self._last, self._urgent_turns_deg = None, deque([0])
                return faces
            light = crop_face(picture, last.to_crop)[20:76:2, 24:72:2]
        like = last or (followed[0] if followed else None)
        (cos, sin, _), _ = like.to_crop if like else np.eye(2, 3)
        turn_deg += math.degrees(math.atan2(sin, cos))
        return self._finder.faces(picture, turn_deg, haar, light, followed)


def _range_of(scene: np.ndarray) -> np.ndarray:
    return np.array([scene, scene])


def _is_unusual(scene: np.ndarray, usual: np.ndarray, watched: np.ndarray) -> bool:
    beyond = np.maximum(scene - usual[1], usual[0] - scene)
    return bool(np.count_nonzero(beyond[watched] > ARRIVAL_LEVELS) >= ARRIVAL_CELLS)


@functools.lru_cache(4)
def _cell_centres(height_px: int, width_px: int) -> np.ndarray:
    rows, columns = np.indices(_SCENE[::-1]) + 0.5
    return columns * width_px / _SCENE[0] + 1j * rows * height_px / _SCENE[1]


def _cells_apart_from(faces: Sequence[KeyFrame], size_px: tuple[int, ...]) -> np.ndarray:
    cells = _cell_centres(*size_px)
    apart = np.ones(cells.shape, bool)
    for centre, span_px in (key.place for key in faces):
        apart &= np.abs(cells - centre) > 1.3 * span_px
    return apart
