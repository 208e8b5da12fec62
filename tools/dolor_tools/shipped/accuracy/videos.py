"""A bundle on video files: acted pain, and people who are not in pain."""

from collections.abc import Iterator

import numpy as np

from dolor.core.records import Floats
from dolor_tools.data.examples import gather_examples
from dolor_tools.evaluate.left_out import leave_each_out
from dolor_tools.evaluate.summary import all_labels
from dolor_tools.measure.episodes import alert_figures
from dolor_tools.measure.live import PersonResult, run_live
from dolor_tools.measure.metrics import auc_over_people
from dolor_tools.measure.tables import interval, number
from dolor_tools.shipped.accuracy.study import Line, Study, grouped
from dolor_tools.train.thresholds import Goals


def auc_line(title: str, people: np.ndarray, pain: np.ndarray, scores: Floats) -> Line:
    figures = (auc_over_people(people[own], pain[own], scores[own]) for own in grouped(people))
    return title, *(interval(figure, ".3f") for figure in figures)


def labels_line(title: str, labels: np.ndarray) -> Line:
    """A window that gets no score ranks below every other."""
    scores = np.nan_to_num(labels["score"], nan=-1)
    return auc_line(title, labels["person"].astype(str), labels["level"] > 0, scores)


def posed_lines(study: Study) -> Iterator[Line]:
    upright = study.posed()
    trained = leave_each_out(upright, gather_examples(upright), "auto", Goals(), "posed_pain")
    yield labels_line("AUC of `train` on this set, person left out", all_labels(trained))
    labels = all_labels(run_live(upright, study.bundle))
    yield labels_line("AUC of this bundle, pain against all other faces", labels)


def pain_free_lines(study: Study) -> Iterator[Line]:
    corpus = study.corpus(study.data / "pain_free_video")
    outcomes = run_live(corpus, study.bundle)
    figures = alert_figures([tally for outcome in outcomes for tally in outcome.tallies()])
    minutes = 60 * figures["pain_free_hours"]
    yield f"Pain alerts in {minutes:.0f} min of `pain_free_video`", str(figures["false_alerts"])
    bound = number(figures["false_alerts_per_hour_bound"], ".1f")
    yield "The same an hour, upper 95% bound", bound
    for outcome in outcomes:
        recordings = corpus.recordings(outcome.person)
        if recordings[0].rows[0].expression == "talking" and not recordings[0].track.is_clip:
            yield f"Talking face of `{outcome.person}`", _scored_and_over(outcome)


def _scored_and_over(outcome: PersonResult) -> str:
    seconds = np.concatenate([line.values for line in outcome.timelines])
    scored = np.isfinite(seconds["score"])
    share = scored.sum() / (len(seconds) - outcome.reasons["calibrating"])
    over = (seconds["score"] >= seconds["threshold"])[scored].mean()
    return f"{share:.0%} of the time after calibration scored, {over:.1%} of it over the threshold"
