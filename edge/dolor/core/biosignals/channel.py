"""What the three channels share: keeping samples, and the checks that come before features."""

from abc import ABC, abstractmethod

from dolor.core.biosignals import quality
from dolor.core.biosignals.samples import Samples
from dolor.core.faults import Fault
from dolor.core.records import WINDOW_S, Floats, Reading, SignalBlock


class SignalWindows(ABC):
    min_rate_hz: float
    two_rails = True

    def __init__(self) -> None:
        self._samples = Samples()

    def push(self, block: SignalBlock) -> None:
        self._samples.push(block)

    def read(self, time_s: float) -> Reading:
        samples = self._samples
        if samples.rate_hz < 0.95 * self.min_rate_hz:
            return Reading(None, Fault.LOW_RATE)
        fault = quality.timing_fault(time_s, samples.first_s, samples.end_s)
        if samples.first_s <= time_s and fault != Fault.STALE:
            self._advance(time_s)
        if fault:
            return Reading(None, fault)
        values, first_s = samples.span(time_s - WINDOW_S, WINDOW_S)
        outcome: Floats | str = (
            quality.gap_fault(values, samples.rate_hz)
            or self._contact_fault(values)
            or quality.range_fault(values, self.two_rails)
            or self._measure(values, first_s, time_s)
        )
        return Reading(None, outcome) if isinstance(outcome, str) else Reading(outcome)

    def _advance(self, time_s: float) -> None:  # noqa: B027 - a channel need not keep state
        """Work through the samples that came since the last hop."""

    def _contact_fault(self, values: Floats) -> str | None:
        return None

    @abstractmethod
    def _measure(self, values: Floats, first_s: float, time_s: float) -> Floats | str:
        """Return the window's features, or its fault. `values[0]` was taken at `first_s`."""
