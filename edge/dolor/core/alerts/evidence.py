"""When signs amount to an episode, and when gaps amount to a bed that is not being watched."""

from collections import deque
from itertools import pairwise

from dolor.core.faults import Fault
from dolor.core.records import HOP_S, Assessment, is_watching
from dolor.core.safety import CALIBRATION_S, MIN_BOUTS, RECOVERY_S
from dolor.core.settings import AlarmSettings


class Signs:
    """Recent windows with signs of pain. Those that were not assessed count neither way."""

    def __init__(self, settings: AlarmSettings) -> None:
        self._settings = settings
        self._span_s = max(settings.sustain_window_s, settings.bouts_window_s)
        self._times_s: deque[float] = deque(maxlen=int(self._span_s / HOP_S) + 1)
        self._calm_s = 0.0
        self.sustained = False  # true only in a window that itself shows signs

    @property
    def calmed(self) -> bool:
        return self._calm_s >= self._settings.calm_s

    def update(self, clock_s: float, assessment: Assessment) -> None:
        self.sustained = False
        if not is_watching(assessment):
            return
        if assessment.state == "no_signs":
            self._calm_s += HOP_S
            return
        self._calm_s = 0.0
        self._times_s.append(clock_s)
        settings = self._settings
        recent = self._since(clock_s - settings.sustain_window_s)
        longer = self._since(clock_s - settings.bouts_window_s)
        bouts = 1 + sum(later - earlier > 1.5 * HOP_S for earlier, later in pairwise(longer))
        self.sustained = len(recent) * HOP_S >= settings.sustain_s or (
            len(longer) * HOP_S >= settings.bouts_s and bouts >= MIN_BOUTS
        )

    def forget(self) -> None:
        self._times_s.clear()
        self.sustained = False

    def _since(self, start_s: float) -> list[float]:
        return [time_s for time_s in self._times_s if time_s > start_s]


class UnwatchedTime:
    """Counts the seconds in which pain could not have been seen, and says when they are too many.

    Each second of watching takes one off the count, so a sensor that is mostly lost still adds up.
    """

    def __init__(self, settings: AlarmSettings, reason: str | None = None) -> None:
        self._limit_s = settings.technical_s
        self._lost_s = 0.0 if reason is None else self._limit_s
        self._unwatched_s = self._lost_s  # counts calibration too, and so is allowed longer
        self._watched_s = 0.0
        self._latest_fault = ""
        self.reason = reason  # None until they are too many

    def update(self, step_s: float, assessment: Assessment) -> None:
        if is_watching(assessment) and not assessment.face_hidden:
            self._recover()
            return
        self._watched_s = 0.0
        allowed_s = self._limit_s + CALIBRATION_S
        self._unwatched_s = min(self._unwatched_s + step_s, allowed_s + HOP_S)
        if (
            assessment.state == "cannot_assess"
            or not assessment.can_alert
            or assessment.face_hidden
        ):
            self._lost_s = min(self._lost_s + step_s, self._limit_s + HOP_S)
            self._latest_fault = assessment.reason or assessment.face_hidden or Fault.CANNOT_ALERT
        if self.reason or self._lost_s > self._limit_s or self._unwatched_s > allowed_s:
            fault = self._latest_fault or "still calibrating"
            self.reason = f"cannot watch for pain: {fault}"

    def _recover(self) -> None:
        self._watched_s += HOP_S
        self._lost_s = max(self._lost_s - HOP_S, 0.0)
        self._unwatched_s = max(self._unwatched_s - HOP_S, 0.0)
        if self._watched_s >= RECOVERY_S or not self._unwatched_s:
            if self.reason:
                self._unwatched_s = 0.0
            self._lost_s = 0.0
            self._latest_fault = ""
            self.reason = None
