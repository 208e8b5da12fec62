"""What a study must be, and show, before a bundle may call itself validated."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from dolor.core.bundle.codec import Bundle
from dolor.core.bundle.manifest import STUDIES
from dolor.replay.readers.stored import Description
from dolor_tools.train.thresholds import Goals

MIN_PATIENTS = 20
MIN_EPISODES = 30
MIN_PAIN_FREE_HOURS = 30  # the fewest that can bound false alerts at 0.1 an hour
MIN_AUC = 0.6  # at the lower end of its interval
MIN_SHARE = 0.5  # of episodes caught, and of the time able to alert


def design_faults(
    recordings: Sequence[Description], bundle: Bundle, training_people: Collection[str]
) -> Iterator[str]:
    """Yield each way in which these recordings are not a silent study of this bundle."""
    counts = {
        "are simulated": sum(each.simulated for each in recordings),
        "were not silent, so nurses may have seen the score": sum(
            not each.silent for each in recordings
        ),
        f"ran a model other than {bundle.label}": sum(
            each.model != bundle.label for each in recordings
        ),
    }
    for fault, count in counts.items():
        if count:
            yield f"{count} of {len(recordings)} recordings {fault}"
    if len(profiles := sorted({each.settings.bed.profile for each in recordings})) > 1:
        yield f"it mixes {' and '.join(profiles)} patients; choose one with --population"
    if training_people:
        yield f"{len(training_people)} of the patients trained the model"


def shortfalls(figures: dict[str, Any]) -> Iterator[str]:
    """Yield each figure that is too small to rest on, or too poor."""
    floors = {
        "patients": (figures["people"], MIN_PATIENTS),
        "episodes of pain": (figures["episodes"], MIN_EPISODES),
        "pain-free hours": (figures["pain_free_hours"], MIN_PAIN_FREE_HOURS),
        "lower bound of the AUC": (figures["auc"]["low"], MIN_AUC),
        "share of episodes caught": (figures["episodes_caught"]["value"], MIN_SHARE),
        "share of the time able to alert": (figures["time_able_to_alert"]["value"], MIN_SHARE),
    }
    for name, (value, least) in floors.items():
        if (value or 0) < least:
            yield f"{name}: {value or 0:.3g}, where {least:g} is needed"
    rate, most = figures["false_alerts_per_hour"]["value"] or 0, Goals().false_alerts_per_hour
    if rate > most:
        yield f"false alerts an hour: {rate:.3g}, where {most:g} is allowed"


def validated(bundle: Bundle, report: dict[str, Any], card: str) -> Bundle:
    """Return the next version of the bundle, naming the study and holding its report."""
    manifest, population = bundle.manifest, report["population"]
    summary = {name: figure for name, figure in report.items() if name != "by_person"}
    manifest = msgspec.structs.replace(
        manifest,
        version=manifest.version + 1,
        populations=tuple(dict.fromkeys([*manifest.populations, population])),
        validated_by=manifest.validated_by | {population: report["study"]},
        results=manifest.results
        | {STUDIES: manifest.results.get(STUDIES, {}) | {population: summary}},
    )
    return replace(bundle, manifest=manifest, card=f"{bundle.card}\n{card}\n", laid_over="")
