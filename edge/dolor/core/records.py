"""What flows through the pipeline. Times are seconds on one monotonic timeline that starts at 0."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Image = NDArray[np.uint8]
Signal = Literal["eda", "ecg", "emg"]
Sensor = Literal["face", "eda", "ecg", "emg"]
State = Literal["calibrating", "no_signs", "pain_signs", "care", "cannot_assess"]
AlertKind = Literal["pain", "technical"]
AlertEvent = Literal[
    "raised", "escalated", "reminded", "acknowledged", "paused", "resumed", "cleared"
]
Priority = Literal["low", "medium"]
BaselineStatus = Literal["learning", "unconfirmed", "suspect", "confirmed"]

SIGNALS: tuple[Signal, ...] = ("eda", "ecg", "emg")
SENSORS: tuple[Sensor, ...] = ("face", *SIGNALS)
WINDOW_S = 5.5
HOP_S = 1.0


@dataclass(frozen=True, slots=True)
class Frame:
    """A grey picture of any size. The source may reuse `luma` once the frame has been pushed.

    Most frames are never looked at, so a source may give a function that makes the picture.
    """

    time_s: float
    picture: Image | Callable[[], Image]

    @property
    def luma(self) -> Image:
        return self.picture() if callable(self.picture) else self.picture


@dataclass(frozen=True, slots=True)
class SignalBlock:
    """Evenly spaced samples: microsiemens for `eda`, millivolts for the others. NaN is a gap."""

    signal: Signal
    start_s: float
    rate_hz: float
    values: Floats

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.values) / self.rate_hz


@dataclass(frozen=True, slots=True)
class SensorFault:
    """A driver's word that a sensor is unusable from now on, or (no reason) usable again."""

    time_s: float
    sensor: Sensor
    reason: str | None


@dataclass(frozen=True, slots=True)
class Tick:
    """Everything up to this time has been delivered, so assessments up to it are due."""

    time_s: float


Sample = Frame | SignalBlock | SensorFault | Tick


@dataclass(frozen=True, slots=True)
class Reading:
    """One sensor's features over a window (NaN where one is missing), or why there are none."""

    values: Floats | None
    reason: str | None = None


class Place(NamedTuple):
    """A face's centre and the span of its eyes, in widths of the picture."""

    x: float
    y: float
    span: float

    def spans_to(self, other: "Place") -> float:
        return math.hypot(other.x - self.x, other.y - self.y) / self.span

    def towards(self, other: "Place", share: float) -> "Place":
        return Place(*(own + share * (its - own) for own, its in zip(self, other, strict=True)))


@dataclass(frozen=True, slots=True)
class Sighting:
    """One face over a window. With a template its `id` is a track's, and without, a person's."""

    id: int
    reading: Reading
    place: Place
    template: Floats | None = None
    turn: complex = 0j  # where the nose points, in eye spans from the face's middle
    was_gone: bool = False  # a moment ago the picture was good, and this face was not in it
    formerly: int | None = None  # the person that this face was taken for until now
    presumed: bool = False  # it does not look like them, but a grimace would explain that


@dataclass(frozen=True, slots=True)
class Window:
    """The features of the `WINDOW_S` seconds that end at `time_s`."""

    time_s: float
    readings: dict[Sensor, Reading]  # in an assessment, the face is the patient's
    faces: tuple[Sighting, ...] = ()
    aspect: float = 4 / 3  # the picture's width over its height


@dataclass(frozen=True, slots=True)
class FacePlace:
    """Where a face is, or was last seen, in shares of the picture. It is all that leaves a bed."""

    id: int
    x: float
    y: float
    width: float
    # A nurse chose the "patient". Until then each face that could be theirs is a "candidate".
    role: Literal["patient", "candidate", "other"]
    in_view: bool


@dataclass(frozen=True, slots=True)
class Assessment:
    """The monitor's view of one window.

    Sensors that cannot raise an alert give `cannot_assess`, so that the bed never looks calm,
    and keep their score. Every other `cannot_assess` has none.
    """

    time_s: float
    state: State
    score: float | None = None
    reason: str | None = None
    can_alert: bool = False
    threshold: float | None = None
    intensity: float | None = None
    used: tuple[Sensor, ...] = ()
    sensors: dict[Sensor, str] = field(default_factory=dict)  # "ok", or the fault
    why: tuple[str, ...] = ()  # what raised the score, in plain words, strongest first
    vitals: dict[str, float] = field(default_factory=dict)  # each with its `..._change`
    model: str = ""
    baseline: BaselineStatus = "learning"
    face_unsettled: bool = False  # more than one face could be the patient's
    face_hidden: str | None = None  # with signs of pain in one of them: why another is not seen
    in_episode: bool = False
    pause_left_s: float = 0.0
    care_left_s: float = 0.0
    window: Window | None = None


class Judged(Protocol):
    """An assessment in any form: as made, as sent, or as the ward stores it."""

    @property
    def state(self) -> State: ...

    @property
    def can_alert(self) -> bool: ...

    @property
    def baseline(self) -> BaselineStatus: ...


def is_watching(seen: Judged) -> bool:
    """Whether pain at that time could have led to an alert."""
    return bool(seen.can_alert) and seen.state in ("no_signs", "pain_signs")


def is_calm(seen: Judged) -> bool:
    """The one rule for what may be shown as calm, on any screen or in any export."""
    return is_watching(seen) and seen.state == "no_signs" and seen.baseline != "suspect"


class SignalChannel(Protocol):
    """Turns one biosignal into features, a hop at a time."""

    def push(self, block: SignalBlock) -> None:
        """Take the next samples. They never reach past the next `read`."""

    def read(self, time_s: float) -> Reading:
        """Return the window that ends at `time_s`. Called at every hop."""
