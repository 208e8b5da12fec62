"""A candidate model that sees what the bed sees, but raises no alarm."""

import copy
import math
from collections.abc import Sequence
from contextlib import suppress

from dolor.core.alerts import Alarm
from dolor.core.bundle.codec import Bundle
from dolor.core.errors import InputError
from dolor.core.monitor import Monitor, Output
from dolor.core.records import Assessment, Sample, Window, is_watching
from dolor.device.clock import wall_time
from dolor.protocol.messages import NurseCommand
from dolor.protocol.models import Disagreement, ShadowFigures

MAX_SPELLS = 100
SPELL_GAP_S = 5


class Shadow:
    """With the bed's face model it only scores the same windows. With another it measures too."""

    def __init__(self, current: Monitor, bundle: Bundle, figures: ShadowFigures) -> None:
        self.monitor = current.fork(bundle)
        self.figures = copy.copy(figures)
        self.failure: str | None = None
        self._current, self._stay = current, current.stay
        self._disagreed_at_s = -math.inf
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
        if self._stay != self._current.stay:  # the times were of the last patient's pain
            self._stay, self.figures.disagreements = self._current.stay, ()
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
        if all(watching) and current.state != candidate.state:
            figures.disagreed_s += 1
            self._note_disagreement(current)
        figures.current_signs_s += current.state == "pain_signs"
        figures.candidate_signs_s += candidate.state == "pain_signs"

    def _note_disagreement(self, current: Assessment) -> None:
        spells = list(self.figures.disagreements)
        spell = Disagreement(
            wall_time(), 1, "current" if current.state == "pain_signs" else "candidate"
        )
        gap_s, self._disagreed_at_s = current.time_s - self._disagreed_at_s, current.time_s
        if spells and spells[-1].signs_by == spell.signs_by and gap_s <= SPELL_GAP_S:
            last = spells.pop()
            spell = Disagreement(last.wall_time, last.seconds + round(gap_s), last.signs_by)
        self.figures.disagreements = (*spells, spell)[-MAX_SPELLS:]


def _pain_alerts(outputs: Sequence[Output]) -> int:
    return sum(isinstance(o, Alarm) and o.raises_pain for o in outputs)
