"""A candidate model that sees what the bed sees, but raises no alarm."""

import copy
from collections.abc import Sequence
from contextlib import suppress

from dolor.core.alerts import Alarm
from dolor.core.bundle.codec import Bundle
from dolor.core.errors import InputError
from dolor.core.monitor import Monitor, Output
from dolor.core.records import Assessment, Sample, Window, is_watching
from dolor.protocol.messages import NurseCommand
from dolor.protocol.models import ShadowFigures


class Shadow:
    """With the bed's face model it only scores the same windows. With another it measures too."""

    def __init__(self, current: Monitor, bundle: Bundle, figures: ShadowFigures) -> None:
        self.monitor = current.fork(bundle)
        self.figures = copy.copy(figures)
        self.failure: str | None = None
        self._current = current
        self._measures = bundle.face_model != current.bundle.face_model

    @property
    def can_take_over(self) -> bool:
        """Whether a switch now would neither cut into signs of pain nor leave a gap."""
        own, current = self.monitor.latest, self._current.latest
        if own is None or current is None or current.in_episode or current.state == "pain_signs":
            return False
        return own.state != "calibrating" or current.state == "calibrating"

    def push(self, sample: Sample | Window | None, current: Sequence[Output]) -> None:
        """Take the sample that gave the bed these outputs."""
        if self.failure:
            return
        windows = [each.window for each in current if isinstance(each, Assessment) and each.window]
        try:
            given = [sample] if self._measures else windows
            own = [output for each in given for output in self.monitor.push(each)]
        except Exception as error:  # a candidate may fail in any way, and must not stop the bed
            self.failure = f"it failed in shadow: {error!r}"[:300]
            return
        self.figures.current_alerts += _pain_alerts(current)
        self.figures.candidate_alerts += _pain_alerts(own)
        seconds = ([o for o in each if isinstance(o, Assessment)] for each in (current, own))
        for pair in zip(*seconds, strict=False):
            self._count(*pair)

    def obey(self, command: NurseCommand) -> None:
        with suppress(InputError):  # its alarms are its own, so it refuses the answers
            self.monitor.obey(command)

    def _count(self, current: Assessment, candidate: Assessment) -> None:
        if current.state == "care" or candidate.state == "calibrating":
            return
        figures, watching = self.figures, (is_watching(current), is_watching(candidate))
        figures.seconds += any(watching)
        figures.current_assessed_s += watching[0]
        figures.candidate_assessed_s += watching[1]
        figures.disagreed_s += all(watching) and current.state != candidate.state
        figures.current_signs_s += current.state == "pain_signs"
        figures.candidate_signs_s += candidate.state == "pain_signs"


def _pain_alerts(outputs: Sequence[Output]) -> int:
    return sum(isinstance(o, Alarm) and o.raises_pain for o in outputs)
