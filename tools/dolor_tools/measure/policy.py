"""The device's alert policy, over a series of scores."""

import numpy as np
from numpy.typing import NDArray

from dolor.core.alerts import AlertPolicy
from dolor.core.records import Assessment, Floats, State

_STATES: tuple[State, ...] = ("cannot_assess", "no_signs", "pain_signs")


def follow(
    times_s: Floats, scores: Floats, thresholds: Floats | float
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return where a pain alert is raised, and where signs are seen during its episode."""
    signs = scores >= thresholds
    states = (np.isfinite(scores).astype(int) + signs).tolist()
    raised, in_episode = np.zeros((2, len(scores)), bool)
    policy = AlertPolicy()
    for index in range(np.flatnonzero(signs).max(initial=-1) + 1):
        state = _STATES[states[index]]
        events = policy.update(Assessment(float(times_s[index]), state, can_alert=True))
        raised[index] = any(alarm.raises_pain for alarm in events)
        in_episode[index] = policy.in_episode
    return raised, in_episode & signs
