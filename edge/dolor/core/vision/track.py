"""Following one face from frame to frame at the least cost."""

import math
from dataclasses import replace

import cv2
import numpy as np

from dolor.core.records import Image
from dolor.core.settings import VisionSettings
from dolor.core.vision import layout
from dolor.core.vision.fitting import Fitter, KeyFrame, chained, crop_face
from dolor.core.vision.records import Step

STILL_KEY_INTERVAL_S = 1.0
LOOK_INTERVAL_S = 0.13
FAST_PAST_PX = 10.0  # between key frames: such a head would soon be lost
RECENTRE_PAST_PX = 2.5
# A patch has changed when it differs by this share of the face's contrast, and by more than noise.
CHANGE_SHARE, NOISE_LEVELS = 0.07, 1.1
AVERAGED_FRAMES = 8
_THUMBNAIL = 24, 24
_PATCHES = np.s_[3:10, 5:19], np.s_[12:20, 7:17]  # the eyes and the mouth
_PATCH_POINTS = [17, 26, 27, 29, 31, 35, 36, 45]


class Tracker:
    """In each frame the face is unchanged, tracked by patches, a key frame, or lost.

    `key` is where it was last seen.
    """

    key: KeyFrame
    _key_at_s: float
    _averaged: int

    def __init__(
        self, fitter: Fitter, settings: VisionSettings, key: KeyFrame, time_s: float
    ) -> None:
        self._fitter = fitter
        self._settings = settings
        self._average = np.zeros((layout.CROP_PX, layout.CROP_PX), np.float32)
        self._frames_until_tracking, self._look_at_s = 0, time_s
        self._take(key, time_s)

    def is_due(self, time_s: float) -> bool:
        return time_s >= self._look_at_s or not self._settings.skip_unchanged_frames

    def step(self, picture: Image, time_s: float, key_interval_s: float) -> Step:
        """After a key frame, a face that is not moving fast is left alone for this interval."""
        if not self.is_due(time_s):
            return "unchanged"
        self._look_at_s = time_s + LOOK_INTERVAL_S
        to_crop = self.key.to_crop
        crop = crop_face(picture, to_crop)
        due = time_s - self._key_at_s >= STILL_KEY_INTERVAL_S
        if self._settings.skip_unchanged_frames and not self._has_changed(crop):
            # Averaging a still face takes the sensor's noise out of the next fit.
            self._averaged = min(self._averaged + 1, AVERAGED_FRAMES)
            cv2.accumulateWeighted(crop, self._average, 1 / self._averaged)
            if not due:
                return "unchanged"
            crop = self._average
        elif not due and self._track_patches(picture, crop):
            return "tracked"
        fit = self._fitter.fit(crop, to_crop)
        if fit.off_centre_px > RECENTRE_PAST_PX and crop is self._average:
            settled = self._fitter.confirm(picture, chained(to_crop, fit.centring))
        else:
            settled = self._fitter.settle(picture, fit)
        if settled is None:
            return "lost"
        self._take(settled, time_s)
        if crop is not self._average and fit.off_centre_px < FAST_PAST_PX:
            self._look_at_s = time_s + key_interval_s
        return "key"

    def _take(self, key: KeyFrame, time_s: float) -> None:
        if key.crop is self._average:
            key = replace(key, crop=cv2.convertScaleAbs(key.crop))
        else:
            self._average[:] = key.crop
            self._averaged = 1
        self.key, self._key_at_s = key, time_s
        self._thumbnail = cv2.resize(key.crop, _THUMBNAIL, interpolation=cv2.INTER_AREA)
        contrast = cv2.meanStdDev(self._thumbnail[4:19, 6:18])[1].item()
        self._change_levels = math.hypot(CHANGE_SHARE * contrast, NOISE_LEVELS)

    def _has_changed(self, crop: np.ndarray) -> bool:
        """Compare the eye and mouth patches, so that a wince is never tracked over."""
        thumbnail = cv2.resize(crop, _THUMBNAIL, interpolation=cv2.INTER_AREA)
        pairs = ((thumbnail[patch], self._thumbnail[patch]) for patch in _PATCHES)
        return any(cv2.norm(a, b) > self._change_levels * math.sqrt(a.size) for a, b in pairs)

    def _track_patches(self, picture: Image, crop: np.ndarray) -> bool:
        """Move the key frame's shape with the head, if the head alone has moved."""
        self._frames_until_tracking -= 1
        if not self._settings.track_between_key_frames or self._frames_until_tracking > 0:
            return False
        key = self.key
        start = key.crop_points[_PATCH_POINTS].astype(np.float32)
        end, matched, _ = cv2.calcOpticalFlowPyrLK(
            key.crop, crop, start, start.copy(), winSize=(11, 11), maxLevel=0
        )
        if matched.all():
            to_crop = chained(key.to_crop, layout.similarity(end, start))
            if not self._has_changed(crop_face(picture, to_crop)):
                self.key = replace(key, to_crop=to_crop)
                return True
        self._frames_until_tracking = 15  # a face that is talking would only fail again
        return False
