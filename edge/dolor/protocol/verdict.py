"""Whether a shadow run, on one bed or summed over several, gives cause to stop."""

from collections.abc import Iterable
from datetime import datetime, timezone
from typing import Any

import msgspec

from dolor.protocol.models import ShadowFigures

# Alerts are rare, so one more or fewer says little.
ALERT_FACTOR = 2
ALERT_MARGIN = 2
MIN_SIGNS_SHARE = 0.2
MIN_ASSESSED_SHARE = 0.8


def concern_about(figures: ShadowFigures, max_disagreement: float = 1.0) -> str | None:
    current, candidate = figures.current_alerts, figures.candidate_alerts
    counts = f"{candidate} against the current model's {current}"
    if candidate >= ALERT_FACTOR * current + ALERT_MARGIN:
        return f"the alert rate jumps: {counts}"
    # To miss even one alert is a collapse if the candidate saw next to nothing.
    blind = figures.candidate_signs_s < MIN_SIGNS_SHARE * figures.current_signs_s
    if current >= ALERT_FACTOR * candidate + ALERT_MARGIN or (current > candidate and blind):
        return f"the alert rate collapses: {counts}"
    if figures.candidate_assessed_s < MIN_ASSESSED_SHARE * figures.current_assessed_s:
        return (
            f"it could assess for {figures.candidate_assessed_s} s "
            f"against the current model's {figures.current_assessed_s} s"
        )
    if figures.disagreed_s > max_disagreement * figures.seconds:
        return f"the models disagree for {figures.disagreed_s / figures.seconds:.0%} of the time"
    return None


def summed(runs: Iterable[ShadowFigures]) -> ShadowFigures:
    counts = (msgspec.structs.astuple(run)[:-1] for run in runs)
    totals: list[Any] = [sum(column) for column in zip(*counts, strict=True)]
    return ShadowFigures(*totals)


def describe(figures: ShadowFigures) -> str:
    return (
        f"{figures.seconds} s, {figures.disagreed_s} s of disagreement, "
        f"{figures.candidate_alerts} would-be alerts against {figures.current_alerts}"
    )


def disagreement_lines(figures: ShadowFigures) -> list[str]:
    """Return when the models differed, in local time, to look up in the ward's history."""
    return [
        f"{datetime.fromtimestamp(spell.wall_time, timezone.utc).astimezone():%Y-%m-%d %H:%M:%S %Z}"
        f", {spell.seconds} s: only the {spell.signs_by} model saw signs of pain"
        for spell in figures.disagreements
    ]
