"""The camera as a sensor: frames in, and each second a sighting of every face in the bed region.

A track promises only that its face was followed without a break. `identity` says whose it is.
"""

import itertools
import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from dolor.core.faults import Fault
from dolor.core.pacing import FrameLimit
from dolor.core.records import WINDOW_S, Floats, Frame, Image, Place, Reading, Sighting
from dolor.core.safety import (
    GONE_S,
    MAX_FACES,
    MAX_SIZE_RATIO,
    MAX_UNSEEN_S,
    NEAR_EYE_SPANS,
    REFIND_S,
)
from dolor.core.settings import Region, VisionSettings
from dolor.core.vision.detect import Finder, is_apart
from dolor.core.vision.enhance import working_picture
from dolor.core.vision.fitting import Fitter, KeyFrame
from dolor.core.vision.layout import JAW, POINT_COUNT
from dolor.core.vision.measures import FaceMeasures
from dolor.core.vision.records import FaceModel, FaceView, Step
from dolor.core.vision.search import Search
from dolor.core.vision.template import template_of
from dolor.core.vision.track import Tracker

# Speech changes a face in every frame, and all signals are smoothed to 1 Hz. A wince of a second
# still gets three key frames, or two in a face that came later than another.
KEY_INTERVAL_S, FURTHER_KEY_INTERVAL_S = 0.3, 0.5
TEMPLATE_EVERY_S, LONE_TEMPLATE_EVERY_S = 1.4, 2.9
_NOSE_FROM_JAW = np.eye(POINT_COUNT)[30] - np.eye(POINT_COUNT)[JAW].mean(0)


@dataclass(eq=False, slots=True)
class _Followed:
    track: int
    tracker: Tracker
    measures: FaceMeasures
    found_at_s: float
    righted_at_s: float
    lost_at_s: float | None = None
    gone_at_s: float = -math.inf
    template: Floats | None = None
    template_at_s: float = -math.inf


class FaceChannel:
    def __init__(self, face_model: FaceModel, settings: VisionSettings) -> None:
        self._face_model = face_model
        self._settings = settings
        self._fitter = Fitter(face_model)
        self._finder = Finder(face_model, settings, self._fitter)
        self._limit = FrameLimit(settings.max_frames_per_s)
        self._tracks = itertools.count()
        self._scale, self._frame_at_s = 1.0, -math.inf
        self.size_px = 240, 320  # the working picture's height and width
        self.steps: Counter[Step] = Counter()
        self.forget()

    def forget(self) -> None:
        self._faces: list[_Followed] = []
        self._search = Search(self._finder)
        self._started_at_s = math.inf

    def look_in(self, region: Region) -> None:
        self._settings = replace(self._settings, bed_region=region)
        self._finder = Finder(self._face_model, self._settings, self._fitter)
        self._search = Search(self._finder)

    def view(self, track: int | None = None) -> tuple[FaceView | None, str | None]:
        """Return this face in the newest frame, or else the oldest one, and what is wrong."""
        in_view = [face for face in self._faces if face.lost_at_s is None]
        if not in_view:
            return None, self._search.empty_reason
        face = next((face for face in in_view if face.track == track), in_view[0])
        return face.measures.view(face.tracker.key, self._scale), face.measures.reason

    def push(self, frame: Frame) -> None:
        time_s = frame.time_s
        if time_s <= self._frame_at_s or not self._limit.admits(time_s):
            return
        self._frame_at_s, self._started_at_s = time_s, min(self._started_at_s, time_s)
        followed = [face for face in self._faces if face.lost_at_s is None]
        if self._search.is_due(time_s) or any(face.tracker.is_due(time_s) for face in followed):
            self._look(frame, followed)
        else:
            self.steps["unchanged"] += len(followed)
            for face in followed:
                face.measures.add(time_s, face.tracker.key, "unchanged", self.size_px)
        for face in [face for face in self._faces if face.lost_at_s is not None]:
            face.measures.miss(time_s, self._search.empty_reason)
            lost_s = time_s - (face.lost_at_s or 0)
            if lost_s > REFIND_S:
                self._faces.remove(face)
            elif lost_s > GONE_S and self._search.empty_reason == Fault.NO_FACE:
                face.gone_at_s = time_s

    def read(
        self, time_s: float, skip: Collection[str] = ()
    ) -> tuple[Reading, tuple[Sighting, ...]]:
        """Return the oldest face's reading, or why there is none, and every face's sighting."""
        if time_s - self._frame_at_s > MAX_UNSEEN_S:
            return Reading(None, Fault.STALE), ()
        sightings = tuple(self._sighting(face, time_s, skip) for face in self._faces)
        if sightings:
            return sightings[0].reading, sightings
        starting = time_s - self._started_at_s < MAX_UNSEEN_S
        return Reading(None, Fault.WARMING_UP if starting else self._search.empty_reason), ()

    def _look(self, frame: Frame, followed: list[_Followed]) -> None:
        picture, self._scale = working_picture(frame.luma, self._settings)
        self.size_px = picture.shape[0], picture.shape[1]
        steps = [self._follow(face, picture, frame.time_s) for face in followed]
        if len(self._faces) > 1 and any(step != "unchanged" for step in steps):
            self._part_those_that_meet()
        in_view = [face.tracker.key for face in self._faces if face.lost_at_s is None]
        for key in self._search.new_faces(picture, frame.time_s, in_view):
            self._take(key, picture, frame.time_s)

    def _follow(self, face: _Followed, picture: Image, time_s: float) -> Step:
        interval_s = KEY_INTERVAL_S if face is self._faces[0] else FURTHER_KEY_INTERVAL_S
        step = face.tracker.step(picture, time_s, interval_s)
        if step == "key" and not self._finder.in_bed(face.tracker.key.points, picture):
            step = "lost"
        self.steps[step] += 1
        if step == "lost":
            face.lost_at_s = time_s
            self._search.lose(face.tracker.key)
        elif step == "key" and (key := self._righted(face, picture, time_s)):
            self._faces.remove(face)  # nothing that was measured on it holds
            self._take(key, picture, time_s)
        else:
            self._measure(face, step, picture, time_s)
        return step

    def _righted(self, face: _Followed, picture: Image, time_s: float) -> KeyFrame | None:
        """Check which way up a face is, less often the longer it has been followed."""
        if time_s - face.righted_at_s < min(face.righted_at_s - face.found_at_s + 0.5, 30):
            return None
        face.righted_at_s = time_s
        key = self._finder.righted(picture, face.tracker.key)
        return None if key is face.tracker.key else key

    def _measure(self, face: _Followed, step: Step, picture: Image, time_s: float) -> None:
        key = face.tracker.key
        face.measures.add(time_s, key, step, self.size_px)
        every_s = TEMPLATE_EVERY_S if len(self._faces) > 1 else LONE_TEMPLATE_EVERY_S
        if step == "key" and time_s - face.template_at_s >= every_s:
            face.template = template_of(picture, key, self._fitter.shape.mean)
            face.template_at_s = time_s

    def _part_those_that_meet(self) -> None:
        """When one face passes before another, nobody can say which of them a tracker has."""
        met = {
            face
            for pair in itertools.combinations(self._faces, 2)
            if any(face.lost_at_s is None for face in pair)
            and not is_apart(pair[0].tracker.key.place[0], [pair[1].tracker.key])
            for face in pair
        }
        for face in [face for face in self._faces if face in met]:
            self._faces.remove(face)
            self._search.lose(face.tracker.key)

    def _take(self, key: KeyFrame, picture: Image, time_s: float) -> None:
        tracker = Tracker(self._fitter, self._settings, key, time_s)
        lost = [f for f in self._faces if f.lost_at_s is not None and _is_near(key, f.tracker.key)]
        if len(lost) == 1:
            (face,) = lost
            face.tracker, face.lost_at_s, face.template_at_s = tracker, None, -math.inf
            face.found_at_s = face.righted_at_s = time_s
        elif len(self._faces) < MAX_FACES:
            measures = FaceMeasures(self._fitter.shape, self._settings)
            face = _Followed(next(self._tracks), tracker, measures, time_s, time_s)
            self._faces.append(face)
        else:
            return
        self._measure(face, "key", picture, time_s)

    def _sighting(self, face: _Followed, time_s: float, skip: Collection[str]) -> Sighting:
        key, width_px = face.tracker.key, self.size_px[1]
        centre, span_px = key.place
        place = Place(centre.real / width_px, centre.imag / width_px, span_px / width_px)
        # The nose's offset from the face's middle grows with yaw and pitch, whatever the roll.
        turn = complex(*(_NOSE_FROM_JAW @ key.crop_points)) / (span_px * key.crop_scale)
        reading, was_gone = face.measures.read(time_s, skip), time_s - face.gone_at_s < 3 * WINDOW_S
        return Sighting(face.track, reading, place, face.template, turn, was_gone)


def _is_near(key: KeyFrame, last: KeyFrame) -> bool:
    (centre, span_px), (was, was_px) = key.place, last.place
    same_size = 1 / MAX_SIZE_RATIO < span_px / was_px < MAX_SIZE_RATIO
    return same_size and abs(centre - was) < NEAR_EYE_SPANS * was_px
