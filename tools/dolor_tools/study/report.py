"""A study's figures as tables, and as one page."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from dolor_tools.evaluate.report import render_page, roc_plot
from dolor_tools.evaluate.summary import scored_labels
from dolor_tools.measure.live import PersonResult
from dolor_tools.measure.tables import (
    FIGURE_HEADER,
    Results,
    Table,
    alert_rows,
    interval,
    people_table,
    unassessed_table,
)
from dolor_tools.plots import BLUE, GREY, new_axes

_DEFINITIONS = (
    "An episode is a score at or over the ward's trigger, or an alarm marked as pain. "
    "Delay counts from the start of the minute scored. Pain-free "
    "time runs from one sign of comfort to the next, with no pain or treatment between."
)


def verdict(report: Results) -> str:
    simulated = "SIMULATED patients: no evidence of accuracy. " * report["simulated"]
    outcome = "does not validate" if report["unmet"] else "validates"
    return f"{simulated}This study {outcome} {report['model']} for {report['population']} patients."


def study_tables(report: Results) -> Iterator[Table]:
    rows = [
        ("Patients", str(report["people"])),
        ("Hours recorded", f"{report['hours']:.1f}"),
        ("Nurses' scores compared", f"{report['scores_compared']} of {report['scores']}"),
        ("Agreement: AUC against the trigger", interval(report["auc"], ".3f")),
        ("Alerting at a score of pain", interval(report["sensitivity"], ".1%")),
        ("Quiet at a score under the trigger", interval(report["specificity"], ".1%")),
        *alert_rows(report),
        (
            "Alerts that no score can judge",
            f"{report['alerts_in_unknown_time']} of {report['alerts']}",
        ),
    ]
    yield Table(f"{report['model']}, against the nurses", FIGURE_HEADER, rows, _DEFINITIONS)
    if report["unmet"]:
        yield Table("Why it does not validate", ["Reason"], [[text] for text in report["unmet"]])
    scales = [
        (
            *(row["scale"], str(row["scores_compared"]), interval(row["auc"], ".3f")),
            interval(row["rank_correlation"], ".2f"),
        )
        for row in report["by_scale"]
    ]
    yield Table("Each scale", ["Scale", "Scores", "AUC", "Spearman's correlation"], scales)
    if report["not_assessed"]:
        yield unassessed_table(report)
    if report["by_group"]:
        yield _groups_table(report["by_group"])


def _groups_table(groups: Sequence[Results]) -> Table:
    rows = [
        (
            *(f"{row['trait']}: {row['value']}", str(row["people"]), interval(row["auc"], ".2f")),
            *(
                interval(row["episodes_caught"], ".0%"),
                interval(row["false_alerts_per_hour"], ".2f"),
            ),
            interval(row["time_assessed"], ".0%"),
        )
        for row in groups
    ]
    header = [
        "Group",
        "Patients",
        "AUC",
        "Episodes caught",
        "False alerts an hour",
        "Time assessed",
    ]
    return Table("Each group", header, rows)


def render_study(report: Results, patients: Sequence[PersonResult]) -> str:
    labels = scored_labels(patients)
    pain = labels["level"] > 0
    plots = [
        (f"Score against {scale}", _agreement_plot(scale, labels[labels["scale"] == scale]))
        for scale in sorted(set(labels["scale"]))
    ]
    if pain.any() and not pain.all():
        plots.append(("ROC curve", roc_plot({"mean score": (pain, labels["score"])})))
    tables = [*study_tables(report), people_table(report, "Scores")]
    return render_page(report["study"], verdict(report), tables, plots, patients)


def _agreement_plot(scale: str, labels: NDArray) -> Figure:
    figure, axes = new_axes(4.6, 4.2)
    apart = np.random.default_rng(0).uniform(-0.15, 0.15, len(labels))
    axes.plot(labels["total"] + apart, labels["score"], "o", color=BLUE, alpha=0.5)
    axes.axhline(np.median(labels["threshold"]), linestyle="--", color=GREY, label="threshold")
    axes.set(xlabel=f"Nurse's {scale}", ylabel="Mean score in that minute", ylim=(-0.03, 1.03))
    axes.locator_params(axis="x", integer=True)
    axes.legend(frameon=False)
    return figure
