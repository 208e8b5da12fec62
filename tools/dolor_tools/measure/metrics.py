"""Figures of merit. Windows of one person are not independent, so intervals resample people."""

import math
from collections.abc import Callable
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaincinv

from dolor.core.records import Floats

RESAMPLES = 1000
PERMUTATIONS = 50_000


class Figure(TypedDict):
    """A value and its 95% interval over people. Each is None where the data cannot give it."""

    value: float | None
    low: float | None
    high: float | None


def auc(pain: ArrayLike, scores: ArrayLike) -> float:
    """Return the chance that pain outscores no pain, ties counting half; NaN without both."""
    pain = np.asarray(pain, bool)
    return _weighted_auc(pain, _ranks(scores), np.ones(len(pain)))


def balanced_accuracy(pain: ArrayLike, called: ArrayLike) -> float:
    pain, called = np.asarray(pain, bool), np.asarray(called, bool)
    return (share(called[pain]) + share(~called[~pain])) / 2


def share(flags: NDArray[np.bool_]) -> float:
    return _ratio(flags.sum(), len(flags))


def poisson_upper_bound(count: int, hours: float) -> float | None:
    """Return the one-sided 95% bound on a rate an hour: 3 / hours when none was seen."""
    return float(gammaincinv(count + 1, 0.95)) / hours if hours > 0 else None


def over_people(people: ArrayLike, statistic: Callable[[Floats], float]) -> Figure:
    """Bootstrap a statistic that takes a weight for each row. `people` names each row's person."""
    names, person = np.unique(np.asarray(people), return_inverse=True)
    count = len(names)
    figure = Figure(value=finite(statistic(np.ones(len(person)))), low=None, high=None)
    if count > 1 and figure["value"] is not None:
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        values = [statistic(draw[person].astype(float)) for draw in draws]
        figure["low"], figure["high"] = map(finite, np.nanpercentile(values, [2.5, 97.5]))
    return figure


def auc_over_people(people: ArrayLike, pain: ArrayLike, scores: ArrayLike) -> Figure:
    is_pain, ranks = np.asarray(pain, bool), _ranks(scores)
    return over_people(people, lambda weights: _weighted_auc(is_pain, ranks, weights))


def auc_gain(groups: ArrayLike, pain: ArrayLike, scores: ArrayLike, rival: ArrayLike) -> Figure:
    """Return how far the AUC of `scores` exceeds that of `rival`, resampling groups of rows."""
    is_pain, ours, theirs = np.asarray(pain, bool), _ranks(scores), _ranks(rival)
    return over_people(
        groups, lambda w: _weighted_auc(is_pain, ours, w) - _weighted_auc(is_pain, theirs, w)
    )


def ratio_over_people(people: ArrayLike, top: ArrayLike, bottom: ArrayLike = 1.0) -> Figure:
    """Return the sum of `top` over the sum of `bottom`: by default the mean of `top`."""
    above, below = np.broadcast_arrays(np.asarray(top, float), np.asarray(bottom, float))
    return over_people(people, lambda weights: _ratio(weights @ above, weights @ below))


def balanced_accuracy_over_people(people: ArrayLike, pain: ArrayLike, called: ArrayLike) -> Figure:
    is_pain = np.asarray(pain, bool)
    right = np.asarray(called, bool) == is_pain
    classes = np.array([is_pain, ~is_pain], float)
    hits = classes * right
    return over_people(people, lambda w: sum(map(_ratio, hits @ w, classes @ w)) / 2)


def correlation_over_people(people: ArrayLike, first: Floats, second: Floats) -> Figure:
    def pearson(weights: Floats) -> float:
        (own, shared), (_, other) = np.cov(first, second, aweights=weights, bias=True).tolist()
        return _ratio(shared, math.sqrt(own * other))

    return over_people(people, pearson)


def window_figures(
    people: NDArray, pain: NDArray[np.bool_], scores: Floats, called: NDArray[np.bool_]
) -> dict[str, Figure]:
    """Summarise scored windows. `called` marks those at or over the alert threshold."""
    return {
        "auc": auc_over_people(people, pain, scores),
        "balanced_accuracy": balanced_accuracy_over_people(people, pain, scores >= 0.5),
        "hit_rate": ratio_over_people(people, called & pain, pain),
        "false_acceptance": ratio_over_people(people, called & ~pain, ~pain),
    }


def permutation_p(better: ArrayLike, worse: ArrayLike) -> float:
    """Test that one method's mean over people beats another's, by swapping within each pair."""
    gains = np.asarray(better, float) - np.asarray(worse, float)
    gains = gains[np.isfinite(gains)]
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (PERMUTATIONS, len(gains)))
    as_large = np.count_nonzero(signs @ gains >= gains.sum() - 1e-12)
    return float(as_large + 1) / (PERMUTATIONS + 1)


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom else math.nan


def _ranks(scores: ArrayLike) -> NDArray[np.intp]:
    return np.unique(np.asarray(scores, float), return_inverse=True)[1]


def _weighted_auc(pain: NDArray[np.bool_], ranks: NDArray[np.intp], weights: Floats) -> float:
    positive, negative = np.bincount(ranks, weights * pain), np.bincount(ranks, weights * ~pain)
    beaten = np.cumsum(negative) - negative / 2
    return _ratio(float(positive @ beaten), positive.sum() * negative.sum())
