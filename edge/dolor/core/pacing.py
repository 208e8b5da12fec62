"""Thinning a stream of frames to a rate."""


class FrameLimit:
    """Admits frames at no more than `frames_per_s` on average, which may be changed at any time.

    A frame may come a quarter of a period early, since cameras jitter and files round their times.
    """

    def __init__(self, frames_per_s: float) -> None:
        self.frames_per_s = frames_per_s
        self._due_s = 0.0

    def admits(self, time_s: float) -> bool:
        period_s = 1 / self.frames_per_s
        if time_s < self._due_s - period_s / 4:
            return False
        self._due_s = max(self._due_s, time_s - period_s / 2) + period_s
        return True
