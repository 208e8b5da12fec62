"""What the rest of dolor knows of vision. Importing it loads neither OpenCV nor LiteRT."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from dolor.core.records import Floats

# A bundle's `face/` members by file name: the networks and the shape model.
FaceModel = dict[str, bytes]
# What became of a face in one frame. Only a key frame goes through the network.
Step = Literal["unchanged", "tracked", "key", "lost"]


@dataclass(frozen=True, slots=True, eq=False)
class FaceView:
    """The newest frame's face, for drawing and for the mounting check.

    Frames in which the face has not changed share one.
    """

    points: Floats  # 66 x 2, in the pixels of the frame as it was pushed
    visibility: Floats  # 0 to 1 for each point
    units: Floats  # the network's value for each of `names.UNITS`; NaN if it is hidden
    eye_span_px: float  # between the outer eye corners, at the working size
    # Pitch, yaw and roll of a stack of `points`, which costs less than each alone.
    angles_deg: Callable[[Floats], Floats]
    brightness: float  # mean of the face, 0 to 255
    sharpness: float  # under `safety.MIN_SHARPNESS` the face is too blurred to measure

    @property
    def pitch_yaw_roll_deg(self) -> Floats:
        return self.angles_deg(self.points[None])[0]
