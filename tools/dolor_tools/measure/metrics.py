"""Figures of merit. Windows of one person are not independent, so intervals resample people."""

import math
from collections.abc import Callable
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaincinv
from scipy.stats import rankdata

from dolor.core.records import Floats

RESAMPLES = 1000
SHARE_RESAMPLES = 10_000
FEW_PEOPLE = 6  # fewer cannot bound even their median at 95%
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


def poisson_interval(count: int, hours: float) -> tuple[float, float]:
    """Return Garwood's exact 95% interval for a rate an hour."""
    low = float(gammaincinv(count, 0.025)) if count else 0.0
    return low / hours, float(gammaincinv(count + 1, 0.975)) / hours


def poisson_upper_bound(count: int, hours: float) -> float | None:
    """Return the one-sided 95% bound on a rate an hour: 3 / hours when none was seen."""
    return float(gammaincinv(count + 1, 0.95)) / hours if hours > 0 else None


def over_people(
    people: ArrayLike, statistic: Callable[[Floats], float], bounded: bool = False
) -> Figure:
    """Bootstrap a statistic that takes a weight for each row. `people` names each row's person.

    Resampling a few people, or people who all agree, finds too little spread. A statistic that is
    `bounded` by 0 and 1 then gets the wider interval of a share.
    """
    names, person = np.unique(np.asarray(people), return_inverse=True)
    count = len(names)
    figure = Figure(value=finite(statistic(np.ones(len(person)))), low=None, high=None)
    if count > 1 and figure["value"] is not None:
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        values = [statistic(draw[person].astype(float)) for draw in draws]
        figure["low"], figure["high"] = map(finite, np.nanpercentile(values, [2.5, 97.5]))
        if bounded and (count < FEW_PEOPLE or figure["low"] == figure["high"]):
            figure["low"], figure["high"] = _with_one_more(np.array(values), count)
    return figure


def share_over_people(people: ArrayLike, hits: ArrayLike, trials: ArrayLike = 1.0) -> Figure:
    """Return the share of trials that were hits. Three of three reads 29% to 100%.

    This is Clopper and Pearson's interval if each person has one trial. With more, a person's
    trials count together (Rubin's Bayesian bootstrap, doi:10.1214/aos/1176345338).
    """
    person = np.unique(np.asarray(people), return_inverse=True)[1]
    top, bottom = (
        np.bincount(person, np.broadcast_to(np.asarray(each, float), len(person)))
        for each in (hits, trials)
    )
    top, bottom = top[bottom > 0], bottom[bottom > 0]
    figure = Figure(value=finite(_ratio(top.sum(), bottom.sum())), low=None, high=None)
    if len(top):
        weights = np.random.default_rng(0).exponential(size=(SHARE_RESAMPLES, len(top)))
        figure["low"], figure["high"] = _with_one_more(weights @ top / (weights @ bottom), len(top))
    return figure


def _with_one_more(values: Floats, count: int) -> tuple[float, float]:
    """Return the interval that allows for one more person, who would score 0 or else 1."""
    weight = np.random.default_rng(1).beta(1, count, len(values))
    rest = (1 - weight) * values
    low, high = np.nanpercentile(rest, 2.5), np.nanpercentile(rest + weight, 97.5)
    return float(low), min(round(float(high), 12), 1.0)


def auc_over_people(people: ArrayLike, pain: ArrayLike, scores: ArrayLike) -> Figure:
    is_pain, ranks = np.asarray(pain, bool), _ranks(scores)
    return over_people(people, lambda weights: _weighted_auc(is_pain, ranks, weights), bounded=True)


def auc_gain(groups: ArrayLike, pain: ArrayLike, scores: ArrayLike, rival: ArrayLike) -> Figure:
    """Return how far the AUC of `scores` exceeds that of `rival`, resampling groups of rows."""
    is_pain, ours, theirs = np.asarray(pain, bool), _ranks(scores), _ranks(rival)
    return over_people(
        groups, lambda w: _weighted_auc(is_pain, ours, w) - _weighted_auc(is_pain, theirs, w)
    )


def ratio_over_people(people: ArrayLike, top: ArrayLike, bottom: ArrayLike = 1.0) -> Figure:
    """Return the sum of `top` over the sum of `bottom`: by default the mean of `top`."""
    if np.asarray(top).dtype == bool:
        return share_over_people(people, top, bottom)
    above, below = np.broadcast_arrays(np.asarray(top, float), np.asarray(bottom, float))
    return over_people(people, lambda weights: _ratio(weights @ above, weights @ below))


def balanced_accuracy_over_people(people: ArrayLike, pain: ArrayLike, called: ArrayLike) -> Figure:
    is_pain = np.asarray(pain, bool)
    right = np.asarray(called, bool) == is_pain
    classes = np.array([is_pain, ~is_pain], float)
    hits = classes * right
    return over_people(people, lambda w: sum(map(_ratio, hits @ w, classes @ w)) / 2, bounded=True)


def correlation_over_people(people: ArrayLike, first: Floats, second: Floats) -> Figure:
    def pearson(weights: Floats) -> float:
        if len(weights) < 2:
            return math.nan
        (own, shared), (_, other) = np.cov(first, second, aweights=weights, bias=True).tolist()
        return _ratio(shared, math.sqrt(own * other))

    return over_people(people, pearson)


def rank_correlation_over_people(people: ArrayLike, first: Floats, second: Floats) -> Figure:
    """Return Spearman's correlation."""
    return unless_few(people, correlation_over_people(people, rankdata(first), rankdata(second)))


def unless_few(people: ArrayLike, figure: Figure) -> Figure:
    """Drop an interval that came from resampling too few people to mean anything."""
    if len(np.unique(np.asarray(people))) >= FEW_PEOPLE:
        return figure
    return Figure(value=figure["value"], low=None, high=None)


def window_figures(
    people: NDArray, pain: NDArray[np.bool_], scores: Floats, called: NDArray[np.bool_]
) -> dict[str, Figure]:
    """Summarise scored windows. `called` marks those at or over the alert threshold."""
    return {
        "auc": auc_over_people(people, pain, scores),
        "balanced_accuracy": balanced_accuracy_over_people(people, pain, scores >= 0.5),
        "hit_rate": share_over_people(people, called & pain, pain),
        "false_acceptance": share_over_people(people, called & ~pain, ~pain),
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
