"""Empirical mode decomposition (Huang et al. 1998, doi:10.1098/rspa.1998.0193).

Two departures make its cost small and fixed: envelopes are straight lines between the extremes,
and each mode is sifted a set number of times.
"""

import numpy as np

from dolor.core.biosignals.measures import turning_points
from dolor.core.records import Floats

MODES = 3  # at 512 Hz, two modes and what remains cover 20-250 Hz
SIFTS = 2


def empirical_modes(values: Floats) -> Floats:
    """Return `MODES` rows, fastest first, that add up to the values. The last is the remainder."""
    modes = np.zeros((MODES, len(values)))
    positions = np.arange(len(values), dtype=np.float64)
    modes[-1] = values
    for index in range(MODES - 1):
        mode = modes[-1]
        for _ in range(SIFTS):
            maxima, minima = turning_points(mode)
            if not len(maxima) or not len(minima):
                return modes
            upper = np.interp(positions, maxima, mode[maxima])
            lower = np.interp(positions, minima, mode[minima])
            mode = mode - (upper + lower) / 2
        modes[index] = mode
        modes[-1] -= mode
    return modes
