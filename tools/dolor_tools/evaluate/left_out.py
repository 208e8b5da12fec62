"""Leave-one-person-out cross-validation of what `train` does."""

import logging
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dolor.core.bundle.codec import Bundle, bare_bundle
from dolor.core.errors import InputError
from dolor_tools.data.corpus import Corpus
from dolor_tools.data.examples import Examples, Flags
from dolor_tools.measure.left_out import fifths, leave_out
from dolor_tools.measure.live import PersonResult, run_live
from dolor_tools.train.heads import tune
from dolor_tools.train.recipes import Recipe, fit_head
from dolor_tools.train.search import Kind, choose_recipes, trainable_sets
from dolor_tools.train.thresholds import Goals

log = logging.getLogger(__name__)


def leave_each_out(
    corpus: Corpus, examples: Examples, kind: Kind, goals: Goals, source: str
) -> list[PersonResult]:
    """Monitor each person with heads fitted on all the others.

    Inputs, calibration and thresholds are settled once for each fifth of the people, on the other
    four fifths, so no choice has seen the person scored. Only the widest head and the heads of
    single sensors are fitted.
    """
    people = np.array(list(corpus.people))
    if len(people) < 2:
        raise InputError(f"{source}: one person cannot be left out; name a --bundle to measure")
    groups = fifths(people)
    results: list[PersonResult] = []
    for number in np.unique(groups):
        log.info("leaving out group %d of %d", number + 1, groups.max() + 1)
        group, others = people[groups == number], people[groups != number].tolist()
        known = examples[np.isin(examples.people, others)]
        widest, *rest = trainable_sets(known, kind, source)
        sets = [widest, *(sensors for sensors in rest if len(sensors) == 1)]
        tuning = tune(corpus.only(others), known, choose_recipes(known, sets, kind), goals)
        everyone = Examples.joined([tuning.examples, examples[np.isin(examples.people, group)]])
        settings = tuning.recipes, tuning.joint_thresholds
        work = partial(_fit_without, group, everyone, *settings)
        (bundles,) = leave_out(group, [work], "people")
        results += run_live(corpus, bundles)
    return sorted(results, key=lambda result: result.person)


def _fit_without(
    group: NDArray[np.str_],
    examples: Examples,
    recipes: list[Recipe],
    joint_thresholds: dict[str, float],
    held: Flags,
) -> Bundle:
    others = examples[~np.isin(examples.people, group[held])]
    return bare_bundle((fit_head(recipe, others) for recipe in recipes), joint_thresholds)
