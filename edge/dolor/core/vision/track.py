"""Following the patient's face from frame to frame at the least cost."""

import math
from collections import Counter
from dataclasses import replace

import cv2
import numpy as np

from dolor.core.faults import Fault
from dolor.core.records import Image
from dolor.core.settings import VisionSettings
from dolor.core.vision import layout
from dolor.core.vision.detect import TURNS_DEG, Finder
from dolor.core.vision.fitting import Fitter, KeyFrame, chained, crop_face
from dolor.core.vision.patient import PatientLock
from dolor.core.vision.records import FaceModel, Step

KEY_INTERVAL_S = 1.0
# Speech moves the mouth in every frame, and all signals are smoothed to 1 Hz. The eyes never wait.
MOUTH_KEY_INTERVAL_S = 0.15
SEARCH_INTERVAL_S = 0.4  # four rotations, so a returning face is found within 2 s
SEARCH_ROUND_S = 2.0  # by then every rotation has been tried
HAAR_INTERVAL_S = 12.0
VISITOR_SCAN_INTERVAL_S = 5.0
RECENTRE_PAST_PX = 2.5
# A patch has changed when it differs by this share of the face's contrast, and by more than noise.
CHANGE_SHARE, NOISE_LEVELS = 0.07, 1.1
AVERAGED_FRAMES = 12
DARK_LEVEL, BLANK_LEVELS = 24, 1.5
SCENE_CHANGE_LEVELS = 4
_THUMBNAIL, _SCENE = (24, 24), (16, 12)
_PATCHES = {"eyes": np.s_[3:10, 5:19], "mouth": np.s_[12:20, 7:17]}
_PATCH_POINTS = [17, 26, 27, 29, 31, 35, 36, 45]


class Tracker:
    """Each frame is unchanged, tracked by patches, or a key frame; with no face, a search."""

    def __init__(self, face_model: FaceModel, settings: VisionSettings) -> None:
        self._settings = settings
        self.fitter = Fitter(face_model)
        self._finder = Finder(face_model, settings, self.fitter)
        self._average = np.zeros((layout.CROP_PX, layout.CROP_PX), np.float32)
        self.steps: Counter[Step] = Counter()
        self.forget()

    def forget(self) -> None:
        self.key: KeyFrame | None = None
        self.lost_reason = Fault.NO_FACE
        self._last: KeyFrame | None = None
        self._lock = PatientLock()
        self._thumbnail: np.ndarray = np.zeros(_THUMBNAIL, np.uint8)
        self._scene: np.ndarray = np.zeros(_SCENE[::-1], np.uint8)
        self._change_levels = 0.0
        self._face_seen_at_s = -math.inf
        self._averaged = self._searches = self._scene_searches = self._frames_until_tracking = 0
        self._key_at_s = self._searched_at_s = self._haar_at_s = self._scanned_at_s = -math.inf

    def step(self, picture: Image, time_s: float) -> Step:
        step = self._follow(picture, time_s, self.key) if self.key else "lost"
        if step == "lost":
            self.key = None
            if found := self._search(picture, time_s):
                step = self._take(found, time_s)
        self.steps[step] += 1
        return step

    def _follow(self, picture: Image, time_s: float, key: KeyFrame) -> Step:
        to_crop = key.to_crop
        crop = crop_face(picture, to_crop)
        due = time_s - self._key_at_s >= KEY_INTERVAL_S
        change = self._change(crop) if self._settings.skip_unchanged_frames else "eyes"
        if change == "mouth" and time_s - self._key_at_s < MOUTH_KEY_INTERVAL_S:
            return "unchanged"
        if change is None:
            # Averaging a still face takes the sensor's noise out of the next fit.
            self._averaged = min(self._averaged + 1, AVERAGED_FRAMES)
            cv2.accumulateWeighted(crop, self._average, 1 / self._averaged)
            if not due:
                return "unchanged"
            crop = self._average
        elif not due and self._track_patches(picture, crop, key):
            return "tracked"
        fit = self.fitter.fit(crop, to_crop)
        if fit.off_centre_px > RECENTRE_PAST_PX and crop is self._average:
            settled = self.fitter.confirm(picture, chained(to_crop, fit.centring))
        else:
            settled = self.fitter.settle(picture, fit)
        if settled is None or not self._finder.in_bed(settled.points, picture):
            return "lost"
        if time_s - self._scanned_at_s >= VISITOR_SCAN_INTERVAL_S:
            self._scanned_at_s = time_s
            others = self._finder.faces(picture, self._turn_deg(0), haar=False)
            self._lock.note_visitors(time_s, others, settled)
        return self._take(settled, time_s)

    def _take(self, key: KeyFrame, time_s: float) -> Step:
        if key.crop is self._average:
            key = replace(key, crop=cv2.convertScaleAbs(key.crop))
        else:
            self._average[:] = key.crop
            self._averaged = 1
        self.key = self._last = key
        self._key_at_s, self._searches = time_s, 0
        self._thumbnail = cv2.resize(key.crop, _THUMBNAIL, interpolation=cv2.INTER_AREA)
        contrast = cv2.meanStdDev(self._thumbnail[4:19, 6:18])[1].item()
        self._change_levels = math.hypot(CHANGE_SHARE * contrast, NOISE_LEVELS)
        return "key"

    def _change(self, crop: np.ndarray) -> str | None:
        """Compare the eye and mouth patches, so that a wince is never skipped or tracked over."""
        thumbnail = cv2.resize(crop, _THUMBNAIL, interpolation=cv2.INTER_AREA)
        for name, patch in _PATCHES.items():
            now = thumbnail[patch]
            if cv2.norm(now, self._thumbnail[patch]) > self._change_levels * math.sqrt(now.size):
                return name
        return None

    def _track_patches(self, picture: Image, crop: np.ndarray, key: KeyFrame) -> bool:
        """Move the key frame's shape with the head, if the head alone has moved."""
        self._frames_until_tracking -= 1
        if not self._settings.track_between_key_frames or self._frames_until_tracking > 0:
            return False
        start = key.crop_points[_PATCH_POINTS].astype(np.float32)
        end, matched, _ = cv2.calcOpticalFlowPyrLK(
            key.crop, crop, start, start.copy(), winSize=(11, 11), maxLevel=0
        )
        if matched.all():
            to_crop = chained(key.to_crop, layout.similarity(end, start))
            if self._change(crop_face(picture, to_crop)) is None:
                self.key = self._last = replace(key, to_crop=to_crop)
                return True
        self._frames_until_tracking = 15  # a face that is talking would only fail again
        return False

    def _turn_deg(self, attempt: int) -> float:
        """Start from the way the face last lay."""
        (cos, sin, _), _ = self._last.to_crop if self._last else np.eye(2, 3)
        return math.degrees(math.atan2(sin, cos)) + TURNS_DEG[attempt % len(TURNS_DEG)]

    def _is_searched_out(self, picture: Image, afresh: bool) -> bool:
        """Say whether this very scene has been searched at every rotation, as an empty bed has."""
        scene = cv2.resize(picture[::2, ::2], _SCENE, interpolation=cv2.INTER_AREA)
        if afresh or cv2.norm(scene, self._scene, cv2.NORM_INF) > SCENE_CHANGE_LEVELS:
            self._scene, self._scene_searches = scene, 0
        self._scene_searches += 1
        return self._scene_searches > len(TURNS_DEG)

    def _search(self, picture: Image, time_s: float) -> KeyFrame | None:
        if self._searches and time_s - self._searched_at_s < SEARCH_INTERVAL_S - 1e-3:
            return None
        self._searched_at_s = time_s
        self._searches += 1
        mean, spread = (value.item() for value in cv2.meanStdDev(picture[::4, ::4]))
        unseen = Fault.TOO_DARK if mean < DARK_LEVEL else Fault.NO_FACE
        if spread < BLANK_LEVELS:
            self.lost_reason = unseen
            return None
        haar = time_s - self._haar_at_s >= HAAR_INTERVAL_S
        self._haar_at_s = time_s if haar else self._haar_at_s
        last, attempt, faceless_s = self._last, self._searches - 1, time_s - self._face_seen_at_s
        if self._is_searched_out(picture, haar or attempt == 0 or faceless_s < SEARCH_ROUND_S):
            return None
        faces = self._finder.face_at(picture, last.to_crop) if last else []
        if not faces:
            light = crop_face(picture, last.to_crop)[20:76:2, 24:72:2] if last else None
            faces = self._finder.faces(picture, self._turn_deg(attempt), haar, light)
        if not faces:
            if attempt == 0 or faceless_s > SEARCH_ROUND_S:
                self.lost_reason = unseen
            return None
        self._face_seen_at_s = time_s
        unsure = len(faces) == 1 and last
        self.lost_reason = Fault.NOT_THE_PATIENT if unsure else Fault.SEVERAL_FACES
        return self._lock.choose(time_s, faces, last)
