"""Leave-one-person-out cross-validation of what `train` does."""

import logging

import numpy as np
from joblib import delayed

from dolor.core.errors import InputError
from dolor_tools.data.corpus import Corpus, Labelled
from dolor_tools.data.examples import Examples
from dolor_tools.data.workers import run_jobs
from dolor_tools.measure.live import Outcome, monitor
from dolor_tools.train.heads import Tuning, bare_bundle, trainable_sets, tune
from dolor_tools.train.recipes import Kind, fifths
from dolor_tools.train.thresholds import Goals

log = logging.getLogger(__name__)


def leave_each_out(
    corpus: Corpus, examples: Examples, kind: Kind, goals: Goals, source: str
) -> list[Outcome]:
    """Monitor each person with heads fitted on all the others.

    Inputs, calibration and thresholds are settled once for each fifth of the people, on the other
    four fifths, so no choice has seen the person scored. Only the widest head and the heads of
    single sensors are fitted.
    """
    people = list(corpus.people)
    if len(people) < 2:
        raise InputError(f"{source}: one person cannot be left out; name a --bundle to measure")
    groups = fifths(people)
    outcomes: list[Outcome] = []
    for number, group in enumerate(groups, 1):
        log.info("leaving out group %d of %d", number, len(groups))
        held = np.isin(examples.people, group)
        others = corpus.only(person for person in people if person not in group)
        widest, *rest = trainable_sets(examples[~held], kind, source)
        sets = [widest, *(sensors for sensors in rest if len(sensors) == 1)]
        tuning = tune(others, examples[~held], sets, kind, goals)
        calls = (
            delayed(_monitor_unseen)(
                person,
                corpus.recordings(person),
                tuning.with_examples(examples[held & (examples.people != person)]),
            )
            for person in group
        )
        outcomes += run_jobs(calls, len(group), "people", resumable=True)
    return sorted(outcomes, key=lambda outcome: outcome.person)


def _monitor_unseen(person: str, recordings: list[Labelled], tuning: Tuning) -> Outcome:
    heads = [tuning.fit(index) for index in range(len(tuning.recipes))]
    return monitor(person, recordings, bare_bundle(heads, tuning.joint_thresholds))
