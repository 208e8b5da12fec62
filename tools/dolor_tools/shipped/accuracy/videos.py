"""A bundle through the live pipeline, on acted pain and on people who are not in pain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dolor.core.bundle.codec import Bundle
from dolor.core.settings import VisionSettings
from dolor_tools.data.corpus import Corpus, extract_corpus
from dolor_tools.data.examples import gather_examples
from dolor_tools.data.importers import load_dataset
from dolor_tools.evaluate.left_out import leave_each_out
from dolor_tools.evaluate.summary import all_labels
from dolor_tools.measure.episodes import alert_figures
from dolor_tools.measure.live import PersonResult, run_live
from dolor_tools.measure.metrics import auc_over_people, ratio_over_people
from dolor_tools.measure.tables import Table, interval, number
from dolor_tools.shipped.accuracy.portraits import Line
from dolor_tools.shipped.accuracy.stills import Staging, stage
from dolor_tools.train.thresholds import Goals

# No choice of design or threshold has looked at these people.
SET_ASIDE = ("f4", "f13", "m2", "m9")
ALERT_WITHIN_S = 20
HARMLESS = ("happiness", "surprise", "neutral")
HELD = Staging(hold_s=30, rest_s=60, most=3, only=("pain", *HARMLESS))
_VIEWS = {
    "The same, turned 90 degrees": Staging(turn_deg=90),
    "The same, turned 35 degrees": Staging(turn_deg=35),
    "The same, at 0.15 of the light": Staging(light=0.15),
}
_HOLD = np.dtype([("person", "U32"), ("expression", "U32"), ("delay_s", float)])


@dataclass(frozen=True, slots=True)
class Trial:
    data: Path
    cache: Path
    bundle: Bundle
    with_set_aside: bool = True

    def corpus(self, folder: Path, vision: VisionSettings | None = None) -> Corpus:
        dataset = load_dataset(folder.absolute())
        rows = (row for row in dataset.rows if self.with_set_aside or row.subject not in SET_ASIDE)
        dataset = replace(dataset, rows=tuple(rows))
        return extract_corpus([dataset], self.bundle.face_model, vision, self.cache)

    def posed(self, staging: Staging, vision: VisionSettings | None = None) -> Corpus:
        return self.corpus(stage(self.data / "posed_pain", self.cache / "staged", staging), vision)


def posed_table(trial: Trial) -> Table:
    upright, held = trial.posed(Staging()), trial.posed(HELD)
    labels = all_labels(run_live(upright, trial.bundle))
    trained = leave_each_out(upright, gather_examples(upright), "auto", Goals(), "posed_pain")
    scored = {"AUC, pain against all other faces": labels}
    for title, staging in _VIEWS.items():
        scored[title] = all_labels(run_live(trial.posed(staging), trial.bundle))
    scored["Upright, by `train` on this set, person left out"] = all_labels(trained)
    rows = [[title, *map(auc_of, _groups(each))] for title, each in scored.items()]

    holds = _holds(held, run_live(held, trial.bundle))
    pain, harmless = holds[holds["expression"] == "pain"], holds[holds["expression"] != "pain"]
    title = f"Pain held 30 s: alert within {ALERT_WITHIN_S} s"
    rows.append([title, *_shares(pain, pain["delay_s"] <= ALERT_WITHIN_S)])
    title = "Smile, surprise or neutral held 30 s: alert"
    rows.append([title, *_shares(harmless, np.isfinite(harmless["delay_s"]))])
    for expression in sorted(set(labels["expression"])):
        own = labels[labels["expression"] == expression]
        title = f"Over the threshold: {expression}"
        rows.append([title, *_shares(own, own["score"] >= own["threshold"])])
    return Table(
        "Acted pain: `posed_pain` as video",
        ["Measure", "Development people", "People set aside", "All"],
        rows,
        "A window that gets no score ranks below every other.",
    )


def _groups(rows: np.ndarray, values: np.ndarray | None = None) -> list[np.ndarray]:
    """Split the rows, or the values that go with them, as the table's columns do."""
    aside, split = np.isin(rows["person"], SET_ASIDE), rows if values is None else values
    return [split[~aside], split[aside], split]


def _shares(rows: np.ndarray, flags: np.ndarray) -> list[str]:
    groups = zip(_groups(rows), _groups(rows, flags), strict=True)
    return [interval(ratio_over_people(own["person"].astype(str), f), ".0%") for own, f in groups]


def auc_of(labels: np.ndarray) -> str:
    people, scores = labels["person"].astype(str), np.nan_to_num(labels["score"], nan=-1)
    return interval(auc_over_people(people, labels["level"] > 0, scores), ".3f")


def _holds(corpus: Corpus, outcomes: Sequence[PersonResult]) -> np.ndarray:
    """Return how long after each face appeared an alert was raised; NaN if none was."""
    holds = []
    for outcome in outcomes:
        (line,), (recording,) = outcome.timelines, corpus.recordings(outcome.person)
        for row in recording.rows:
            delays_s = line.times_s[line.values["raised"]] - ((row.end_s or 0) - HELD.hold_s)
            during_s = delays_s[(delays_s > 0) & (delays_s <= HELD.hold_s + HELD.rest_s)]
            holds.append((outcome.person, row.expression, min(during_s, default=np.nan)))
    return np.array(holds, _HOLD)


def pain_free_lines(trial: Trial) -> Iterator[Line]:
    corpus = trial.corpus(trial.data / "pain_free_video")
    outcomes = run_live(corpus, trial.bundle)
    figures = alert_figures([tally for outcome in outcomes for tally in outcome.tallies()])
    minutes = 60 * figures["pain_free_hours"]
    yield f"Pain alerts in {minutes:.0f} min of `pain_free_video`", str(figures["false_alerts"])
    bound = number(figures["false_alerts_per_hour_bound"], ".1f")
    yield "The same an hour, upper 95% bound", bound
    for outcome in outcomes:
        recordings = corpus.recordings(outcome.person)
        if recordings[0].rows[0].expression == "talking" and not recordings[0].track.is_clip:
            yield f"Talking face of `{outcome.person}`", _scored_and_over(outcome)

    outcomes = run_live(trial.corpus(trial.data / "rest_eda"), trial.bundle)
    hours = sum(outcome.states["all"] for outcome in outcomes) / 3600
    raised = sum(line.values["raised"].sum() for each in outcomes for line in each.timelines)
    yield f"Pain alerts in {hours:.0f} h of `rest_eda`, which cannot alert alone", str(raised)


def _scored_and_over(outcome: PersonResult) -> str:
    seconds = np.concatenate([line.values for line in outcome.timelines])
    scored = np.isfinite(seconds["score"])
    share = scored.sum() / (len(seconds) - outcome.reasons["calibrating"])
    over = (seconds["score"] >= seconds["threshold"])[scored].mean()
    return f"{share:.0%} of the time after calibration scored, {over:.1%} of it over the threshold"
