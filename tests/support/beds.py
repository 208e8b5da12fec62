"""A bed whose one head reads "pain" off a single feature, so that tests can script its state."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from dolor.config import Config
from dolor.core.bundle.codec import Bundle, Manifest
from dolor.core.features import FEATURE_NAMES
from dolor.core.heads.forest import Forest
from dolor.core.heads.head import Head, HeadSpec
from dolor.core.records import Assessment, Reading, Window
from dolor.core.settings import AlarmSettings, BedSettings
from dolor.device.bed import Bed
from dolor.protocol.messages import AlertMessage, NurseCommand, encode
from dolor.protocol.settings import MqttSettings

_FEATURE = next(name for name in FEATURE_NAMES["face"] if name.startswith("face.brow_"))
READINGS = {
    "calm": Reading(np.zeros(len(FEATURE_NAMES["face"]))),
    "pain": Reading(np.full(len(FEATURE_NAMES["face"]), -1.0)),
    "absent": Reading(None, "no face"),
}


def stump_forest(split: float, pain_is_above: bool = True) -> Forest:
    """One tree with one split. A missing input reads as calm."""
    calm, pain = [0.9, 0.1], [0.1, 0.9]
    arrays = {
        "roots": np.array([0]),
        "children": np.array([[1, 2], [1, 1], [2, 2]]),
        "feature": np.zeros(3, int),
        "threshold": np.full(3, split),
        "missing_right": np.full(3, not pain_is_above),
        "value": np.array([[0.5, 0.5], *((calm, pain) if pain_is_above else (pain, calm))]),
    }
    return Forest(arrays, 1)


def stump_bundle() -> Bundle:
    specs = (
        HeadSpec("face", ("face",), (f"{_FEATURE}:change",), 0.5, can_alert=True),
        HeadSpec("arrival", ("face",), (_FEATURE,), 0.5, can_alert=False, role="arrival"),
    )
    heads = tuple(Head(spec, stump_forest(-0.5, pain_is_above=False)) for spec in specs)
    return Bundle(Manifest("stump", 1, specs), heads, {}, "")


class ScriptedBed(Bed):
    def __init__(
        self,
        mqtt: MqttSettings | None = None,
        state_dir: Path | None = None,
        alarms: AlarmSettings | None = None,
        config: Config | None = None,
        **bed: object,
    ) -> None:
        config = config or Config(
            bed=BedSettings(**bed), mqtt=mqtt or MqttSettings(), alarms=alarms or AlarmSettings()
        )
        super().__init__(config, stump_bundle(), state_dir, mqtt is not None, keep_features=True)
        self.time_s = 0.0

    def play(self, **seconds: int) -> list:
        """Show these faces in turn, as in `play(calm=30, pain=10)`, and return the messages."""
        messages = []
        for face, count in seconds.items():
            for _ in range(count):
                self.time_s += 1
                messages += self.push(Window(self.time_s, {"face": READINGS[face]}))
        return messages

    def tell(self, command: NurseCommand) -> list[AlertMessage]:
        self.inbox.put(encode(command))
        return self.push(None)


def assessments_in(outputs: list) -> list[Assessment]:
    return [output for output in outputs if isinstance(output, Assessment)]


def alerts_in(messages: list) -> list[AlertMessage]:
    return [message for message in messages if isinstance(message, AlertMessage)]


def raise_pain(bed):
    return next(a for a in alerts_in(bed.play(calm=30, pain=10)) if a.kind == "pain")


def python_with_beds(code: str, *arguments: str) -> subprocess.Popen:
    """Run the code in a process of its own, with this module's names."""
    command = [sys.executable, "-c", f"from {__name__} import *\n{code}", *arguments]
    root = Path(__file__).parents[2]
    return subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True)
