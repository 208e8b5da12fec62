"""The one way to test on people whom a model has not seen."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from joblib import delayed
from numpy.typing import NDArray

from dolor.core.records import Floats
from dolor_tools.data.examples import Flags
from dolor_tools.data.workers import run_jobs

FOLDS = 5
T = TypeVar("T")


def leave_out(
    groups: NDArray, works: Sequence[Callable[[Flags], T]], title: str
) -> list[dict[Any, T]]:
    """Call each work once a group, with that group's rows flagged. Return its results by group.

    `groups` names each row's person, or its fold of whole people. A work learns from the rows that
    are not flagged. The calls are spread over the workers, and an interrupted run resumes.
    """
    names = np.unique(groups).tolist()
    calls = (delayed(work)(groups == name) for work in works for name in names)
    results = iter(list(run_jobs(calls, len(works) * len(names), title, resumable=True)))
    return [{name: next(results) for name in names} for _ in works]


def in_row_order(groups: NDArray, scores: dict[Any, Floats]) -> Floats:
    """Join each group's scores for its own rows."""
    joined = np.empty(len(groups))
    for name, own in scores.items():
        joined[groups == name] = own
    return joined


def fifths(people: NDArray[np.str_]) -> NDArray[np.intp]:
    """Deal each row's person into one of five groups, in order of name."""
    return np.unique(people, return_inverse=True)[1] % FOLDS
