"""Landmarks in a single picture, by the device's own detectors and network."""

from dolor.core.records import Floats, Image
from dolor.core.settings import VisionSettings
from dolor.core.vision.detect import TURNS_DEG, Finder
from dolor.core.vision.enhance import working_picture
from dolor.core.vision.fitting import Fitter, KeyFrame, chained
from dolor.core.vision.records import FaceModel


class StillReader:
    def __init__(self, face_model: FaceModel) -> None:
        self._settings = VisionSettings()
        self._fitter = Fitter(face_model)
        self._finder = Finder(face_model, self._settings, self._fitter, wary=False)

    def landmarks(self, image: Image) -> Floats | None:
        """Return the points of `face`, from the image's top left corner: its first pixel's centre
        is 0.5."""
        picture, scale = working_picture(image, self._settings)
        key = self.face(picture)
        return None if key is None else (key.points + 0.5) / scale

    def face(self, picture: Image) -> KeyFrame | None:
        """Return the largest face in a working picture, at the first rotation that shows any."""
        for turn_deg in TURNS_DEG:
            if faces := self._finder.faces(picture, turn_deg, haar=True):
                key = max(faces, key=lambda face: face.place[1])
                return self._fitter.confirm(picture, chained(key.to_crop, key.centring)) or key
        return None
