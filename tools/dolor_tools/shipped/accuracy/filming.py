"""Still pictures held before a `Monitor`, and what it says of each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from joblib import delayed

from dolor.core.bundle.codec import Bundle
from dolor.core.monitor import Monitor
from dolor.core.profiles import ProfileName
from dolor.core.records import Assessment, Frame, Image, Tick
from dolor.core.settings import BedSettings, MonitorSettings
from dolor.demo.simulation.patient import SensorNoise
from dolor_tools.data.workers import run_jobs

FRAMES_PER_S = 5
BASELINE_S = 35
_JUDGED_S = 10  # a picture is judged by its last seconds
_SCENES_A_JOB = 20


class Shot(NamedTuple):
    picture: Image
    seconds: int


@dataclass(frozen=True, slots=True)
class Response:
    score: float  # of the last window; -1 if it has none, which ranks below every other
    over: bool  # that window shows signs of pain
    alert_s: float  # after the picture appeared; infinite if there was no pain alert
    flagged: bool  # the baseline is held to look like pain
    calm: bool
    assessed: bool

    @property
    def alerted(self) -> bool:
        return math.isfinite(self.alert_s)

    @property
    def noticed(self) -> bool:
        return self.alerted or self.flagged


def film(bundle: Bundle, shots: Sequence[Shot], profile: ProfileName = "adult") -> list[Response]:
    """Show each picture in turn, with sensor noise, to a monitor with default settings."""
    monitor = Monitor(bundle, MonitorSettings(BedSettings(profile=profile)))
    noise, responses, start_s = SensorNoise(), [], 0
    for picture, seconds in shots:
        seen: list[Assessment] = []
        alert_s = math.inf
        for second in range(start_s, start_s + seconds):
            for frame in range(FRAMES_PER_S):
                monitor.push(Frame(second + frame / FRAMES_PER_S, noise.add(picture)))
            for output in monitor.push(Tick(second + 1)):
                if isinstance(output, Assessment):
                    seen.append(output)
                elif (output.cause, output.event) == ("pain", "raised"):
                    alert_s = min(alert_s, second + 1 - start_s)
        start_s += seconds
        last, states = seen[-1], np.array([each.state for each in seen[-_JUDGED_S:]])
        responses.append(
            Response(
                -1 if last.score is None else last.score,
                last.state == "pain_signs",
                alert_s,
                last.baseline == "suspect",
                bool((states == "no_signs").mean() > 0.5),
                bool(np.isin(states, ("no_signs", "pain_signs")).mean() > 0.5),
            )
        )
    return responses


def film_all(
    bundle: Bundle, scenes: Sequence[Sequence[Shot]], profile: ProfileName = "adult"
) -> list[list[Response]]:
    size = max(1, min(_SCENES_A_JOB, len(scenes) // 4))
    jobs = [scenes[start : start + size] for start in range(0, len(scenes), size)]
    calls = (delayed(_film_job)(bundle, job, profile) for job in jobs)
    return [scene for job in run_jobs(calls, len(jobs), "filming") for scene in job]


def _film_job(
    bundle: Bundle, scenes: Sequence[Sequence[Shot]], profile: ProfileName
) -> list[list[Response]]:
    return [film(bundle, shots, profile) for shots in scenes]


def changes(bundle: Bundle, pairs: Sequence[tuple[Image, Image]], hold_s: int) -> list[Response]:
    """Learn a baseline from each first picture, then hold the second."""
    scenes = [(Shot(first, BASELINE_S), Shot(then, hold_s)) for first, then in pairs]
    return [responses[-1] for responses in film_all(bundle, scenes)]


def arrivals(
    bundle: Bundle, pictures: Sequence[Image], profile: ProfileName = "adult"
) -> list[Response]:
    """Show each picture as the first face that a bed sees."""
    scenes = [[Shot(picture, BASELINE_S + 10)] for picture in pictures]
    return [response for (response,) in film_all(bundle, scenes, profile)]
