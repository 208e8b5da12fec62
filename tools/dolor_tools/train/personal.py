"""Werner's person-specific model: fitted on a patient's earlier marks, tested on the later."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dolor.core.bundle.codec import Bundle, bare_bundle
from dolor.core.bundle.layers import lay_over
from dolor.core.errors import InputError
from dolor.core.heads.fusion import choose_heads
from dolor_tools.data.corpus import Corpus
from dolor_tools.data.examples import gather_examples
from dolor_tools.data.importers import SCORED_LABELS, Stretch
from dolor_tools.measure import metrics
from dolor_tools.measure.live import PersonResult, run_live
from dolor_tools.train.heads import Tuning, fit_heads, tune
from dolor_tools.train.search import choose_recipes, trainable_sets
from dolor_tools.train.thresholds import Goals

EARLIER_SHARE = 2 / 3
MIN_LATER_MARKS_OF_EACH_CLASS = 2


@dataclass(frozen=True, slots=True)
class Personal:
    heads: Bundle  # to lay over the generic model
    tuning: Tuning
    comparison: dict[str, Any]


def personalise(corpus: Corpus, generic: Bundle, goals: Goals, source: str) -> Personal:
    """`corpus` holds one person, whose recordings are in time order."""
    earlier, later, cut = _split(corpus, source)
    examples = gather_examples(earlier, dict.fromkeys(earlier.people, generic))
    sets = trainable_sets(examples, "forest", f"{source}, in its earlier marks")
    tuning = tune(earlier, examples, choose_recipes(examples, sets, "forest"), goals, generic)
    # A bed that could alert must not be left unable to.
    heads = [
        head
        for head in fit_heads(tuning)
        if head.spec.can_alert
        or not any(old.spec.can_alert for old in choose_heads(generic.heads, head.spec.sensors))
    ]
    patch = bare_bundle(heads, tuning.joint_thresholds)
    (before,), (after,) = run_live(corpus, generic), run_live(corpus, lay_over(generic, patch))
    return Personal(patch, tuning, _compare(before, after, later, cut, source))


def _split(corpus: Corpus, source: str) -> tuple[Corpus, list[Stretch], Stretch]:
    """Return the earlier recordings and marks, the later marks, and the last earlier mark."""
    ((person, recordings),) = corpus.people.items()
    marks = [
        row
        for rows, _ in recordings
        for row in sorted(rows, key=lambda row: row.end_s or np.inf)
        if row.label in SCORED_LABELS
    ]
    count = max(round(EARLIER_SHARE * len(marks)), 1)
    if len(marks) <= count:
        raise InputError(f"{source}: too few marks to split into earlier and later")
    cut = marks[count - 1]
    cut_s = cut.end_s or np.inf
    # A later window must not share a sample with an earlier one.
    later = [
        row
        for row in marks[count:]
        if row.recording != cut.recording or (row.start_s or 0) >= cut_s
    ]
    names = [rows[0].recording for rows, _ in recordings]
    kept = recordings[: names.index(cut.recording) + 1]
    last_rows, last_path = kept[-1]
    kept[-1] = tuple(row for row in last_rows if (row.end_s or np.inf) <= cut_s), last_path
    return replace(corpus, people={person: kept}, ends_s={cut.recording: cut_s + 0.5}), later, cut


def _compare(
    generic: PersonResult, personal: PersonResult, later: list[Stretch], cut: Stretch, source: str
) -> dict[str, Any]:
    labels = personal.labels
    mark = np.full(len(labels), -1)
    for number, row in enumerate(later):
        after_start = labels["time_s"] > (row.start_s or 0)
        before_end = labels["time_s"] <= (row.end_s or np.inf) + 0.5
        mark[(labels["recording"] == row.recording) & after_start & before_end] = number
    rows = (mark >= 0) & np.isfinite(labels["score"])
    pain = labels["level"][rows] > 0
    counts = [len(set(mark[rows][pain == kind])) for kind in (True, False)]
    if min(counts) < MIN_LATER_MARKS_OF_EACH_CLASS:
        raise InputError(
            f"{source}: the last third needs {MIN_LATER_MARKS_OF_EACH_CLASS} pain and as many "
            f"no-pain marks that can be scored, and has {counts[0]} and {counts[1]}"
        )

    def scores(outcome: PersonResult) -> NDArray:
        return np.nan_to_num(outcome.labels["score"][rows], nan=0.5)  # no score is a guess

    def figures(outcome: PersonResult) -> dict[str, Any]:
        called = scores(outcome) >= outcome.labels["threshold"][rows]
        names = {row.recording for row in later}
        false_alerts = sum(
            int((line.values["raised"] & line.pain_free & (line.times_s > start_s)).sum())
            for line in outcome.timelines
            if line.name in names
            for start_s in [(cut.end_s or 0) if line.name == cut.recording else 0]
        )
        windows = metrics.window_figures(mark[rows], pain, scores(outcome), called)
        return {**windows, "false_alerts": false_alerts}

    gain = metrics.auc_gain(mark[rows], pain, scores(personal), scores(generic))
    before, after = figures(generic), figures(personal)
    return {
        "later_pain_marks": counts[0],
        "later_no_pain_marks": counts[1],
        "generic": before,
        "personal": after,
        "auc_gain": gain,
        "beats_generic": (gain["low"] or 0) > 0 and after["false_alerts"] <= before["false_alerts"],
    }
