"""Finding faces afresh: Haar first, a small network behind it, the landmark network to confirm."""

import functools
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from dolor.core.errors import InputError, opencv_fix
from dolor.core.records import Floats, Image
from dolor.core.settings import VisionSettings
from dolor.core.vision import layout
from dolor.core.vision.enhance import PointOperation
from dolor.core.vision.fitting import Fitter, KeyFrame, chained, crop_face
from dolor.core.vision.networks import DETECTOR_PX, MAX_FACES, FaceDetector
from dolor.core.vision.records import FaceModel
from dolor_models import HAAR_CASCADE

TURNS_DEG = (0, 90, 270, 180)  # patients lie down, and cameras are mounted any way up
HAAR_PX, SMALL_FACE_ZOOM = 160, 2
# Starting to follow a face takes more than keeping to one, or clutter would pass for a patient.
NEW_FACE_LOGIT, NEW_HALF_VISIBILITY = 2.5, 0.8
SURE_FACE_LOGIT = 6.0
CLOSE_UP_ZOOM, CLOSE_UP_LOGIT = 0.8, 0.5  # of the landmark network's crop, for the detector
APART_EYE_SPANS, HEAD_EYE_SPANS = 0.8, 2.5
# Where the two eyes, the nose tip and the mouth usually lie in a Haar box.
_HAAR_MARKS = np.array([(0.31, 0.39), (0.69, 0.39), (0.5, 0.59), (0.5, 0.79)])
_MARK_POINTS = (layout.LEFT_EYE, layout.RIGHT_EYE, [30], [61, 64])


@functools.cache
def _cascade() -> "cv2.CascadeClassifier":
    if not hasattr(cv2, "CascadeClassifier"):
        raise InputError(opencv_fix(f"OpenCV {cv2.__version__} has no Haar cascades"))
    return cv2.CascadeClassifier(str(HAAR_CASCADE))


def is_apart(
    centre: complex, others: Sequence[KeyFrame], eye_spans: float = APART_EYE_SPANS
) -> bool:
    places = (key.place for key in others)
    return all(abs(centre - other) > eye_spans * span_px for other, span_px in places)


class Finder:
    def __init__(
        self, face_model: FaceModel, settings: VisionSettings, fitter: Fitter, wary: bool = True
    ) -> None:
        """Video calls for `wary`: it is searched so often that clutter would pass in the end."""
        self._wary = wary
        self._haar = _cascade()
        self._detector = FaceDetector(face_model["detector.tflite"])
        self._fitter = fitter
        self._region = settings.bed_region
        self._marks = np.array([fitter.shape.mean[points].mean(0) for points in _MARK_POINTS])
        self.point_operation = PointOperation(settings.point_operation)

    def faces(
        self,
        picture: Image,
        turn_deg: float,
        haar: bool,
        light: Image | None = None,
        followed: Sequence[KeyFrame] = (),
    ) -> list[KeyFrame]:
        """Return the faces in the bed region that are roughly upright after turning the picture.

        `light` is the part of the picture that the point operation should suit. Faces that are
        `followed` already are left out.
        """
        found = list(followed)
        for marks in self._candidates(picture, turn_deg, haar, light):
            if is_apart(complex(*marks.mean(0)), found):
                found += self.face_at(picture, layout.similarity(marks, self._marks), found)
        return found[len(followed) :]

    def face_at(
        self, picture: Image, to_crop: Floats, followed: Sequence[KeyFrame] = ()
    ) -> list[KeyFrame]:
        """Return the face that lies about where `to_crop` points, if it is plainly a new one."""
        key = self._fitter.confirm(picture, to_crop)
        if key is None or not key.shows_face(NEW_FACE_LOGIT, NEW_HALF_VISIBILITY):
            return []
        key = self.righted(picture, key)
        is_sure = key.face_logit >= SURE_FACE_LOGIT
        # Hair or an ear can pass for a face, so one that touches another's head must be sure.
        eye_spans = APART_EYE_SPANS if is_sure else HEAD_EYE_SPANS
        is_new = is_apart(key.place[0], followed, eye_spans)
        if not (is_new and self.in_bed(key.points, picture)):
            return []
        return [key] if is_sure or not self._wary or self._shows_close_up(picture, key) else []

    def righted(self, picture: Image, key: KeyFrame) -> KeyFrame:
        """Return the fit, or a plainly better one of the same head another way up.

        The network can settle on a face that is upside down, taking the mouth for the eyes.
        """
        if key.shows_face(SURE_FACE_LOGIT, NEW_HALF_VISIBILITY):
            return key
        centre = key.crop_points.mean(0).tolist()
        turns = (cv2.getRotationMatrix2D(centre, turn_deg, 1) for turn_deg in TURNS_DEG[1:])
        fits = (
            self._fitter.confirm(picture, chained(key.to_crop, turn.astype(float)))
            for turn in turns
        )
        better = [fit for fit in fits if fit and fit.face_logit > key.face_logit + 1]
        return max(better, key=lambda fit: fit.face_logit, default=key)

    def in_bed(self, points: Floats, picture: Image) -> bool:
        left, top, right, bottom = self._region
        x, y = points[30].tolist()
        return left <= x / picture.shape[1] <= right and top <= y / picture.shape[0] <= bottom

    def _shows_close_up(self, picture: Image, key: KeyFrame) -> bool:
        """Ask the detector too. A map or a pattern may fool either network, but seldom both."""
        to_view = chained(key.to_crop, key.centring) * CLOSE_UP_ZOOM
        to_view[:, 2] += (DETECTOR_PX - CLOSE_UP_ZOOM * layout.CROP_PX) / 2
        faces = self._detector.faces(crop_face(picture, to_view, DETECTOR_PX), CLOSE_UP_LOGIT)
        return any(np.abs(marks.mean(0) / DETECTOR_PX - 0.5).max() < 0.2 for marks in faces)

    def _candidates(
        self, picture: Image, turn_deg: float, haar: bool, light: Image | None
    ) -> Iterator[Floats]:
        height, width = picture.shape
        corners = np.multiply(self._region, (width, height, width, height)).reshape(2, 2)
        scale = HAAR_PX / max(np.ptp(corners, axis=0).max(), 1)
        to_view = cv2.getRotationMatrix2D(corners.mean(0).tolist(), turn_deg, scale)
        to_view[:, 2] += HAAR_PX / 2 - corners.mean(0)
        smooth = cv2.blur(picture, (max(round(1 / scale), 1),) * 2)
        view: np.ndarray = cv2.warpAffine(smooth, to_view, (HAAR_PX, HAAR_PX))
        view = self.point_operation.apply(view, picture[::8, ::8] if light is None else light)
        back = cv2.invertAffineTransform(to_view)
        if haar:
            boxes = self._haar.detectMultiScale(view, 1.25, 2, minSize=(24, 24))
            for x, y, side, _ in boxes[:MAX_FACES]:
                yield layout.moved(_HAAR_MARKS * side + (x, y), back)
        small: np.ndarray = cv2.resize(view, (DETECTOR_PX, DETECTOR_PX))
        for marks in self._detector.faces(small):
            yield layout.moved(marks * (HAAR_PX / DETECTOR_PX), back)
        if haar:  # last, as it is slow: faces too small for that view, which must be told of
            to_large = to_view * SMALL_FACE_ZOOM
            large = cv2.warpAffine(picture, to_large, (SMALL_FACE_ZOOM * HAAR_PX,) * 2)
            boxes = self._haar.detectMultiScale(large, 1.25, 3, minSize=(22, 22), maxSize=(50, 50))
            for x, y, side, _ in boxes[:MAX_FACES]:
                marks = _HAAR_MARKS * side + (x, y)
                yield layout.moved(marks, cv2.invertAffineTransform(to_large))
