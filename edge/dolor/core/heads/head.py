"""A head is a classifier for one set of sensors (not the patient's head). It scores a window."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal, Protocol

import msgspec
from msgspec import Meta
from numpy.typing import NDArray

from dolor.core.heads.forest import Forest
from dolor.core.heads.histogram import HistogramRule
from dolor.core.heads.kernel import KernelMachine
from dolor.core.records import Floats, Sensor

Probability = Annotated[float, Meta(gt=0, lt=1)]
HeadKind = Literal["forest", "histogram", "kernel"]


class Classifier(Protocol):
    arrays: dict[str, NDArray]
    class_count: int

    def probabilities(self, inputs: Floats) -> Floats: ...

    def contributions(self, inputs: Floats) -> Floats: ...


# Each is built from its arrays and its number of inputs, and raises ValueError on unsound arrays.
CLASSIFIERS: dict[str, Callable[[dict[str, NDArray], int], Classifier]] = {
    "forest": Forest,
    "histogram": HistogramRule,
    "kernel": KernelMachine,
}


class HeadSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(pattern=r"^[a-z0-9_+-]{1,64}\Z")]
    sensors: Annotated[tuple[Sensor, ...], Meta(min_length=1)]
    inputs: Annotated[tuple[str, ...], Meta(min_length=1)]  # see `baseline.view_names`
    threshold: Probability
    can_alert: bool
    kind: HeadKind = "forest"
    calibration: tuple[float, float] = (1.0, 0.0)  # slope and intercept on the log-odds
    levels: tuple[float, ...] = (0, 1)  # each class's pain level; 0 is no pain
    # An "arrival" head needs no baseline. It only asks whether a baseline itself looks like pain.
    role: Literal["score", "arrival"] = "score"


def log_odds(probability: float) -> float:
    probability = min(max(probability, 1e-4), 1 - 1e-4)
    return math.log(probability / (1 - probability))


def probability_of(odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(odds / 2)


@dataclass(frozen=True, slots=True)
class Head:
    spec: HeadSpec
    classifier: Classifier

    def judge(self, inputs: Floats) -> tuple[float, float | None]:
        """Return the calibrated log-odds of pain, and the expected level if there are several."""
        levels = self.spec.levels
        classes = self.classifier.probabilities(inputs).tolist()
        pain = sum(share for share, level in zip(classes, levels, strict=True) if level)
        slope, intercept = self.spec.calibration
        intensity = None
        if len(set(levels)) > 2:
            intensity = sum(share * level for share, level in zip(classes, levels, strict=True))
        return slope * log_odds(pain) + intercept, intensity
