"""Trading frames for time when the processor is short. Biosignals are never traded."""

import logging

RATES_PER_S = (15.0, 10.0, 7.5, 5.0)  # under 5, a wince can fall between frames
REVIEW_S = 5.0
MAX_LATE_SHARE = 0.2
CALM_REVIEWS_TO_RISE = 12
MAX_CALM_REVIEWS_TO_RISE = 720
# A quota stops all of the service's processes at once, so it pays to stay well clear of it.
SMALL_QUOTA_CORES = 0.25
SMALL_QUOTA_RATE_PER_S = 7.5

log = logging.getLogger(__name__)


class FrameRateGovernor:
    def __init__(self, max_frames_per_s: float, quota_cores: float | None = None) -> None:
        self._quota_reason = None
        small_quota = quota_cores is not None and quota_cores < SMALL_QUOTA_CORES
        if small_quota and max_frames_per_s > SMALL_QUOTA_RATE_PER_S:
            max_frames_per_s = SMALL_QUOTA_RATE_PER_S
            self._quota_reason = f"the CPU quota is {quota_cores:.0%} of a core"
        self._rates = [max_frames_per_s, *(r for r in RATES_PER_S if r < max_frames_per_s)]
        self._step = 0
        self._frames = self._late = self._dropped = self._calm_reviews = 0
        self._wakings = self._late_wakings = 0
        self._reviews_to_rise = CALM_REVIEWS_TO_RISE
        self._review_s = 2 * REVIEW_S  # the first frames also pay for loading the models
        self._say_lowered()

    @property
    def frames_per_s(self) -> float:
        return self._rates[self._step]

    @property
    def reason(self) -> str | None:
        """Why the rate is below the configured one, if it is."""
        return "the processor cannot keep up" if self._step else self._quota_reason

    def note_frame(self, delay_s: float) -> None:
        """Count a frame by its share of the time since its batch was complete."""
        self._frames += 1
        self._late += delay_s > 1 / self.frames_per_s

    def note_waking(self, overslept_s: float) -> None:
        """Count a timed wait. While every process is held up, frames are lost but none is late."""
        self._wakings += 1
        self._late_wakings += overslept_s > 0.5 / self.frames_per_s

    def review(self, now_s: float, dropped_so_far: int) -> None:
        if now_s < self._review_s:
            return
        dropped = dropped_so_far - self._dropped
        late_share = max(
            (self._late + dropped) / max(self._frames + dropped, 1),
            self._late_wakings / max(self._wakings, 1) if self._frames else 0,
        )
        self._review_s, self._dropped = now_s + REVIEW_S, dropped_so_far
        self._frames = self._late = self._wakings = self._late_wakings = 0
        self._calm_reviews = self._calm_reviews + 1 if late_share <= MAX_LATE_SHARE / 4 else 0
        if late_share > MAX_LATE_SHARE and self._step < len(self._rates) - 1:
            self._step += 1
            self._say_lowered()
        elif self._step and self._calm_reviews >= self._reviews_to_rise:
            self._step -= 1
            self._calm_reviews = 0
            # Each try waits longer, so that a board at its limit does not swing.
            self._reviews_to_rise = min(2 * self._reviews_to_rise, MAX_CALM_REVIEWS_TO_RISE)
            log.info("frame rate raised to %g a second", self.frames_per_s)

    def _say_lowered(self) -> None:
        if self.reason:
            log.warning("frame rate lowered to %g a second: %s", self.frames_per_s, self.reason)
