"""Each labelled window's prediction, and two models' predictions side by side."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dolor_tools.evaluate.summary import all_labels
from dolor_tools.measure.live import PersonResult
from dolor_tools.measure.metrics import auc_gain, finite, unless_few

PREDICTION_COLUMNS = (
    *("subject", "recording", "time", "label", "level", "expression"),
    *("score", "threshold", "over_threshold", "intensity"),
)
RIVAL_COLUMNS = ("against_score", "against_threshold", "against_over_threshold")
_KEY = ["person", "recording", "time_s"]


def paired_gain(ours: Sequence[PersonResult], theirs: Sequence[PersonResult]) -> dict[str, Any]:
    """Compare the AUCs over the windows that both models scored."""
    labels = all_labels(ours)
    rival = _matching(labels, all_labels(theirs))["score"]
    both = np.isfinite(labels["score"] + rival)
    labels, rival = labels[both], rival[both]
    people = labels["person"].astype(str)
    gain = unless_few(people, auc_gain(people, labels["level"] > 0, labels["score"], rival))
    return {"shared_windows": len(labels), "auc_gain": gain}


def prediction_rows(ours: Sequence[PersonResult], theirs: Sequence[PersonResult]) -> Iterator[dict]:
    labels = all_labels(ours)
    rivals = _matching(labels, all_labels(theirs) if theirs else labels[:0])
    for own, rival in zip(labels, rivals, strict=True):
        label = "pain" if own["level"] else "none"
        cells = [*own[_KEY].item(), label, float(own["level"]), own["expression"]]
        cells += [*_verdict(own), finite(own["intensity"]), *_verdict(rival)]
        yield dict(zip(PREDICTION_COLUMNS + RIVAL_COLUMNS * bool(theirs), cells, strict=False))


def _verdict(label: np.void) -> tuple[float | None, float | None, int | None]:
    score, threshold = finite(label["score"]), finite(label["threshold"])
    return score, threshold, None if score is None else int(score >= label["threshold"])


def _matching(labels: NDArray, others: NDArray) -> NDArray:
    """Return the other model's row for each label, with no score where it has none."""
    missing = np.zeros(1, others.dtype)
    missing["score"] = missing["threshold"] = np.nan
    places = {key: place for place, key in enumerate(others[_KEY].tolist())}
    return np.concatenate([others, missing])[[places.get(k, -1) for k in labels[_KEY].tolist()]]
