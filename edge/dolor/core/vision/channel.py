"""The camera as a sensor: frames in, one reading a window out."""

import math

from dolor.core.faults import Fault
from dolor.core.pacing import FrameLimit
from dolor.core.records import Frame, Reading
from dolor.core.settings import VisionSettings
from dolor.core.vision.enhance import working_picture
from dolor.core.vision.measures import MAX_GAP_S, FaceMeasures
from dolor.core.vision.records import FaceModel, FaceView
from dolor.core.vision.track import Tracker


class FaceChannel:
    def __init__(self, face_model: FaceModel, settings: VisionSettings) -> None:
        self._settings = settings
        self._limit = FrameLimit(settings.max_frames_per_s)
        self.tracker = Tracker(face_model, settings)
        self._scale, self._frame_at_s = 1.0, -math.inf
        self.forget()

    def forget(self) -> None:
        self.tracker.forget()
        self._measures = FaceMeasures(self.tracker.fitter.shape, self._settings)

    @property
    def view(self) -> FaceView | None:
        return self._measures.view(self.tracker.key, self._scale) if self.tracker.key else None

    @property
    def reason(self) -> str | None:
        return self._measures.reason

    def push(self, frame: Frame) -> None:
        if frame.time_s <= self._frame_at_s or not self._limit.admits(frame.time_s):
            return
        self._frame_at_s = frame.time_s
        picture, self._scale = working_picture(frame.luma, self._settings)
        step = self.tracker.step(picture, frame.time_s)
        if key := self.tracker.key:
            self._measures.add(frame.time_s, key, step, (picture.shape[0], picture.shape[1]))
        else:
            self._measures.miss(frame.time_s, self.tracker.lost_reason)

    def read(self, time_s: float) -> Reading:
        if time_s - self._frame_at_s > MAX_GAP_S:
            return Reading(None, Fault.STALE)
        return self._measures.read(time_s)
