"""One face, measured: its key frames in, one reading a window out."""

import math
from collections.abc import Collection

import numpy as np

from dolor.core import safety
from dolor.core.faults import Fault
from dolor.core.records import WINDOW_S, Floats, Reading
from dolor.core.ring import Ring
from dolor.core.settings import VisionSettings
from dolor.core.vision import layout, names, sight, texture
from dolor.core.vision.descriptors import GRID_POINTS, describe, on_grid
from dolor.core.vision.fitting import KeyFrame
from dolor.core.vision.geometry import Geometry
from dolor.core.vision.records import FaceView, Step
from dolor.core.vision.shape import ShapeModel

# Actions are averaged over the tensest 2.5 s of a window: a blink is too short to fill that, and
# a 3 s grimace is not watered down by the calm around it.
PEAK_POINTS = round(GRID_POINTS * 2.5 / WINDOW_S)
_TENSION = np.isin(names.ACTIONS, ("au04", "au06", "au07", "au09")).astype(float)
_CAPACITY_FRAMES = 128
_POINT_VALUES = 2 * layout.POINT_COUNT
_SKIN_VALUES = len(names.GRADIENTS + names.WRINKLES + names.UNITS)
_SIGNAL_COUNT = len(names.SIGNALS)
_POSE = slice(len(names.EXPRESSION_SIGNALS), _SIGNAL_COUNT)


class FaceMeasures:
    def __init__(self, shape: ShapeModel, settings: VisionSettings) -> None:
        self._settings = settings
        self._geometry = Geometry(shape.generic)
        # Frames wait so that their geometry is one batch a second. Unchanged ones share a row.
        self._unmeasured: list[Floats] = []
        self._waiting_frames: list[tuple[float, int]] = []  # each one's time and row
        self._rows = Ring(_CAPACITY_FRAMES, (1 + _SIGNAL_COUNT + len(names.ACTIONS),))
        self._textures = Ring(int(WINDOW_S), (len(names.TEXTURE_NAMES),))  # one for each reading
        self._newest = np.zeros(_POINT_VALUES + _SKIN_VALUES)
        self._size_px = 1, 1
        self._brightness = self._sharpness = 0.0
        self._started_at_s = math.inf
        self._usable_key: KeyFrame | None = None
        self._viewed: tuple[KeyFrame, FaceView] | None = None
        self.reason: str | None = None
        self._last_reason: str = Fault.WARMING_UP
        self._last_reason_at_s = -math.inf

    def view(self, key: KeyFrame, scale: float) -> FaceView:
        """Describe the newest frame, which was scaled by this much to the working size."""
        if self._viewed is None or self._viewed[0] is not key:
            self._viewed = key, self._new_view(key, scale)
        return self._viewed[1]

    def _new_view(self, key: KeyFrame, scale: float) -> FaceView:
        points = key.points

        def angles_deg(stack: Floats) -> Floats:
            return self._geometry.measure((stack + 0.5) * scale - 0.5, self._size_px)[2][:, 3:]

        return FaceView(
            (points + 0.5) / scale - 0.5,
            key.visibility,
            sight.units_in_view(key.units, key.facing, key.visibility),
            layout.eye_span(points),
            angles_deg,
            self._brightness,
            self._sharpness,
        )

    def miss(self, time_s: float, reason: str) -> None:
        """Note a frame in which the face could not be used."""
        self._started_at_s = min(self._started_at_s, time_s)
        self.reason = self._last_reason = reason
        self._last_reason_at_s = time_s

    def add(self, time_s: float, key: KeyFrame, step: Step, size_px: tuple[int, int]) -> None:
        """Note where the face is in a picture of this height and width."""
        self._started_at_s, self._size_px = min(self._started_at_s, time_s), size_px
        if step != "unchanged":
            self._newest[:_POINT_VALUES] = key.points.ravel()
        if step == "key":
            self.reason = self._measure_skin(key)
        if self.reason is not None:
            self.miss(time_s, self.reason)
            return
        if len(self._waiting_frames) == _CAPACITY_FRAMES:
            self._measure_geometry()
        self._usable_key = key
        if step != "unchanged" or not self._unmeasured:
            self._unmeasured.append(self._newest.copy())
        self._waiting_frames.append((time_s, len(self._unmeasured) - 1))

    def read(self, time_s: float, skip: Collection[str] = ()) -> Reading:
        """`skip` names some of `names.OPTIONAL_GROUPS`."""
        self._measure_geometry()
        rows = self._rows.view()
        rows = rows[rows[:, 0].searchsorted(time_s - WINDOW_S - 1e-6) :]
        if not len(rows) or time_s - rows[-1, 0] > safety.MAX_UNSEEN_S or self._usable_key is None:
            self._textures.clear()
            return Reading(None, self._last_reason)
        self._textures.append(_texture(self._usable_key, skip))
        if time_s - self._started_at_s < WINDOW_S - 0.25:
            return Reading(None, Fault.WARMING_UP)
        times_s = rows[:, 0]
        if np.minimum(times_s[1:] - times_s[:-1], 0.5).sum() < safety.MIN_SEEN_SHARE * WINDOW_S:
            recent = time_s - self._last_reason_at_s <= WINDOW_S
            return Reading(None, self._last_reason if recent else Fault.TOO_FEW_FRAMES)
        return Reading(self._features(on_grid(times_s, rows[:, 1:], time_s), skip))

    def _features(self, grid: Floats, skip: Collection[str]) -> Floats:
        actions = grid[:, _SIGNAL_COUNT:]
        peak = grid[(actions @ _TENSION).argsort()[-PEAK_POINTS:]].sum(0) / PEAK_POINTS
        x, y, z, pitch, yaw, roll = peak[_POSE].tolist()
        descriptors = np.full(len(names.DESCRIPTOR_NAMES), np.nan)
        if "descriptors" not in skip:
            descriptors[:] = describe(grid[:, :_SIGNAL_COUNT], self._settings.smoothing)
        return np.concatenate(
            [
                descriptors,
                peak[_SIGNAL_COUNT:],
                (1 / z, pitch, yaw, roll, x / z, y / z),
                self._textures.view().mean(0),
            ]
        )

    def _measure_skin(self, key: KeyFrame) -> str | None:
        """Fill in the newest row from a key frame, or return why it cannot be trusted."""
        gradients, self._brightness, self._sharpness = texture.wrinkles(key)
        self._newest[_POINT_VALUES : -len(key.units)] = gradients
        self._newest[-len(key.units) :] = key.units
        if self._brightness < safety.MIN_BRIGHTNESS:
            return Fault.TOO_DARK
        if fault := sight.fault(key.facing, key.visibility):
            return fault
        if layout.CROP_PX / layout.CROP_EYE_SPANS / key.crop_scale < safety.MIN_EYE_SPAN_PX:
            return Fault.TOO_SMALL
        return Fault.BLURRED if self._sharpness < safety.MIN_SHARPNESS else None

    def _measure_geometry(self) -> None:
        if not self._unmeasured:
            return
        rows = np.array(self._unmeasured)
        times_s, indices = zip(*self._waiting_frames, strict=True)
        self._unmeasured, self._waiting_frames = [], []
        points = rows[:, :_POINT_VALUES].reshape(len(rows), -1, 2)
        distances, spans, pose = self._geometry.measure(points, self._size_px)
        # Roll runs on past 180 degrees, so that a camera mounted upside down sees no jumps.
        was_deg = self._rows.view()[-1, _POSE.stop] if len(self._rows) else pose[0, 5]
        pose[:, 5] = [was_deg + math.remainder(roll - was_deg, 360) for roll in pose[:, 5].tolist()]
        skin, split = rows[:, _POINT_VALUES:], len(names.GRADIENTS)
        parts = rows[:, :1], distances, skin[:, :split], pose, skin[:, split:], spans
        frames = np.concatenate(parts, 1).take(indices, 0)
        frames[:, 0] = times_s
        # Only a version 1 network leaves the turn to be judged from its points.
        if self._usable_key is not None and self._usable_key.facing is None:
            facing = np.abs(pose[:, 3:5]).max(1).take(indices) <= safety.MAX_FITTED_TURN_DEG
            frames = frames[facing]
            if not facing.all():
                self._last_reason, self._last_reason_at_s = Fault.TURNED_AWAY, times_s[-1]
        self._rows.extend(frames)


def _texture(key: KeyFrame, skip: Collection[str]) -> Floats:
    values, split = np.full(len(names.TEXTURE_NAMES), np.nan), len(names.LBP_NAMES)
    if "lbp" not in skip:
        values[:split] = texture.lbp_histogram(texture.aligned_face(key))
    if "creases" not in skip:
        values[split:] = texture.crease_map(key)
    return values
