"""Mains hum, fitted and subtracted. At the source's own rate this also finds aliased hum."""

import math
from functools import lru_cache

import numpy as np

from dolor.core.biosignals.samples import bridged
from dolor.core.records import Floats

MAINS_HZ = (50.0, 60.0)
PIECES = 12
MIN_BURST_POWER_RATIO = 30.0  # a weaker burst leaks less than the noise beside it
REFITS = 2
_RIDGE = 1e-6  # aliased waves may coincide or vanish


def without_hum(values: Floats, rate_hz: float) -> tuple[Floats, float]:
    """Subtract offset, drift and hum, and bridge gaps. Also return the hum's power."""
    basis, inverse = _hum_model(len(values), round(rate_hz, 1))
    if math.isnan(values.sum()):
        present = values == values
        if np.count_nonzero(present) < 4 * len(basis):
            return np.zeros(len(values)), 0.0
        weights = _fitter(basis[:, present]) @ values[present]
        hum = weights[2:] @ basis[2:, present]
    else:
        weights = inverse @ values
        hum = weights[2:] @ basis[2:]
    return bridged(values - weights @ basis), float(hum @ hum) / len(hum)


def without_burst_leak(clean: Floats, rate_hz: float) -> Floats:
    """Fit the hum again, trusting each piece by how quiet it is.

    A plain fit takes part of a burst for hum, and subtracting that makes the quiet around the
    burst look active. Fitting the steps between samples keeps slow waves out of it.
    """
    waves = _hum_model(len(clean), round(rate_hz, 1))[0][2:]
    size = (len(clean) - 1) // PIECES
    count = size * PIECES
    for _ in range(REFITS):
        steps = clean[1 : count + 1] - clean[:count]
        powers = (steps * steps).reshape(PIECES, size).sum(1)
        if powers.max() <= MIN_BURST_POWER_RATIO * powers.min():
            break
        wave_steps = waves[:, 1 : count + 1] - waves[:, :count]
        trusted = wave_steps * np.repeat(1 / (powers / powers.max() + _RIDGE), size)
        gram = trusted @ wave_steps.T + _RIDGE * count * np.eye(len(waves))
        clean = clean - np.linalg.solve(gram, trusted @ steps) @ waves
    return clean


@lru_cache(maxsize=8)
def _hum_model(count: int, rate_hz: float) -> tuple[Floats, Floats]:
    ramp = np.linspace(-1, 1, count)
    phases = 2 * np.pi * np.outer(MAINS_HZ, np.arange(count) / rate_hz)
    waves = np.vstack([np.sin(phases), np.cos(phases)])
    # The ramped waves follow mains that is a little off its nominal frequency.
    basis = np.vstack([np.ones(count), ramp, waves, waves * ramp])
    return basis, _fitter(basis)


def _fitter(basis: Floats) -> Floats:
    gram = basis @ basis.T
    ridge = np.full(len(basis), _RIDGE * basis.shape[1])
    ridge[:2] = 0
    return np.linalg.inv(gram + np.diag(ridge)) @ basis
