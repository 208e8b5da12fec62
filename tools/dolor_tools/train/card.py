"""What a trained bundle says about its data and its results."""

from typing import Any

import numpy as np

from dolor.core.bundle.codec import Manifest
from dolor_tools.measure.episodes import alert_figures, at_thresholds, column, tally_at
from dolor_tools.measure.metrics import window_figures
from dolor_tools.measure.tables import (
    FIGURE_HEADER,
    Table,
    figure_rows,
    interval,
    number,
    thresholds_table,
)
from dolor_tools.train.heads import Tuning
from dolor_tools.train.thresholds import Goals


def held_out_results(tuning: Tuning, goals: Goals) -> dict[str, Any]:
    """Return each head's figures from the folds. A head that cannot alert has would-be alerts."""
    heads = {}
    for index, recipe in enumerate(tuning.recipes):
        spec, trees = recipe.spec, recipe.trees
        rows = np.isfinite(tuning.scores[:, index])
        people, pain = tuning.examples.people[rows], tuning.examples.pain[rows]
        scores = tuning.scores[rows, index]
        lines = [line for line in column(tuning.timelines, index) if np.isfinite(line.values).any()]
        heads[spec.name] = {
            "kind": spec.kind,
            "people": len(set(people)),
            "pain_windows": int(pain.sum()),
            "no_pain_windows": int((~pain).sum()),
            "inputs": len(spec.inputs),
            "features_per_split": trees.features_per_split if spec.kind == "forest" else None,
            "random_cuts": trees.random_cuts,
            "threshold": spec.threshold,
            "can_alert": spec.can_alert,
            "goal_catch": goals.of_sensors(spec.sensors).catch,
            **window_figures(people, pain, scores, scores >= spec.threshold),
            **alert_figures([tally_at(line, spec.threshold) for line in lines]),
            "at_thresholds": at_thresholds(lines, pain, scores),
        }
    split = "person" if len(set(tuning.examples.people)) > 1 else "time, within one person"
    return {
        "method": f"{len(tuning.fold_heads)}-fold cross-validation, split by {split}",
        "goal_false_alerts_per_hour": goals.false_alerts_per_hour,
        "goal_false_acceptance": goals.false_acceptance,
        "heads": heads,
        "wider_heads": tuning.wider,
    }


def heads_table(results: dict[str, Any]) -> Table:
    header = [
        "Head",
        "People",
        "AUC",
        "Can alert",
        "Threshold",
        "Hit rate",
        "False alerts",
        "Bound/h",
    ]
    rows = [
        (
            *(name, str(head["people"]), interval(head["auc"], ".3f")),
            *("yes" if head["can_alert"] else "no", f"{head['threshold']:.3f}"),
            number(head["hit_rate"]["value"], ".1%"),
            f"{head['false_alerts']} in {head['pain_free_hours']:.2f} h",
            number(head["false_alerts_per_hour_bound"], ".2f"),
        )
        for name, head in results["heads"].items()
    ]
    return Table(results["method"].capitalize(), header, rows, "\n".join(_verdicts(results)))


def wider_table(results: dict[str, Any]) -> Table:
    rows = [
        (
            *(name, " and ".join(row["against"]), interval(row["auc_gain"], "+.3f")),
            f"{row['hit_rate']:.1%} against {row['narrower_hit_rate']:.1%}",
            "yes" if row["kept"] else "no",
        )
        for name, row in results["wider_heads"].items()
    ]
    return Table(
        "Heads on several sensors, on people left out",
        ["Head", "Best narrower choice", "AUC gain", "Hit rate", "Kept"],
        rows,
        "One is kept only if it finds no less pain, and its gain is clear.",
    )


def training_tables(results: dict[str, Any]) -> list[Table]:
    return [table for table in (heads_table(results), wider_table(results)) if table.rows]


def _verdicts(results: dict[str, Any]) -> list[str]:
    goal, heads = results["goal_false_alerts_per_hour"], results["heads"]
    silent = [
        f"{name} (needs {head['goal_catch']:.0%})"
        for name, head in heads.items()
        if not head["can_alert"]
    ]
    unproven = [
        name
        for name, head in heads.items()
        if head["can_alert"] and (head["false_alerts_per_hour_bound"] or np.inf) > goal
    ]
    verdicts = []
    if silent:
        verdicts.append(
            f"Cannot alert: {', '.join(silent)}. No threshold finds that share of the strongest "
            f"pain within {goal:g} false alerts an hour and {results['goal_false_acceptance']:.0%} "
            "false acceptance; the alerts shown are would-be."
        )
    if unproven:
        verdicts.append(
            f"Not shown to keep to {goal:g} false alerts an hour: "
            f"{', '.join(unproven)}. The data supports only the upper 95% bound."
        )
    return verdicts


def model_card(manifest: Manifest, unreadable: int, borrowed: str = "") -> str:
    """`borrowed` says what the bundle takes from another."""
    results = manifest.results
    data = [(source.name, source.licence) for source in manifest.training_data]
    parts = [
        f"# {manifest.name} {manifest.version}",
        "Research software, not a medical device. It asks a nurse to come and assess; it does not "
        f"diagnose. Populations, as its trainer states: {', '.join(manifest.populations)}.",
        Table(
            "Training data",
            ["Data set", "Licence"],
            data,
            f"Recordings left out as unreadable: {unreadable}. "
            "The data's licence may restrict how this model is used and shared. " + borrowed,
        ).markdown(),
        *(table.markdown() for table in training_tables(results)),
        "Settings, calibration and thresholds were chosen on these same folds, so the figures lean "
        "a little high. `dolor-tools evaluate` keeps every choice from the person scored. Neither "
        "says anything about people, sensors or kinds of pain that the data lacks.",
    ]
    for name, head in results["heads"].items():
        title = (
            f"{name}: {head['kind']} on {head['inputs']} inputs, from {head['pain_windows']} pain "
            f"and {head['no_pain_windows']} no-pain windows"
        )
        parts.append(Table(title, FIGURE_HEADER, list(figure_rows(head))).markdown())
        parts.append(
            thresholds_table(f"{name} at each threshold", head["at_thresholds"]).markdown()
        )
    return "\n\n".join(parts) + "\n"
