"""One self-contained HTML page."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from dolor.core.records import Floats
from dolor_tools.evaluate.summary import scored_labels
from dolor_tools.measure.episodes import Timeline
from dolor_tools.measure.live import PersonResult
from dolor_tools.measure.metrics import auc
from dolor_tools.measure.tables import Table, evaluation_tables, people_table
from dolor_tools.plots import BLUE, GREY, ORANGE, embedded, new_axes

MAX_TIMELINES = 12
MAX_POINTS = 2000
Curves = Mapping[str, tuple[NDArray[np.bool_], Floats]]


def render_report(results: dict[str, Any], outcomes: Sequence[PersonResult], others: Curves) -> str:
    """`others` holds the labels and scores of further classifiers, for the ROC plot."""
    labels = scored_labels(outcomes)
    pain = labels["level"] > 0
    plots = []
    if pain.any() and not pain.all():
        curves = {"live pipeline": (pain, labels["score"]), **others}
        plots += [("ROC curves", roc_plot(curves)), ("AUC of each person", _people(results))]
    if results["importance"]:
        plots.append(("Feature importance", _importance(results["importance"])))
    tables = [*evaluation_tables(results), people_table(results)]
    note = f"Data licence: {results['licence']}"
    return render_page(f"dolor on {results['dataset']}", note, tables, plots, outcomes)


def render_page(
    title: str,
    note: str,
    tables: Sequence[Table],
    plots: Sequence[tuple[str, Figure]],
    outcomes: Sequence[PersonResult],
) -> str:
    """The plots follow the first table, and some of the people's timelines follow the rest."""
    lines = _most_telling([line for outcome in outcomes for line in outcome.timelines])
    template = files(__package__).joinpath("report.html").read_text("utf-8")
    return jinja2.Template(template, autoescape=True).render(
        title=title,
        note=note,
        tables=tables,
        plots=[(name, embedded(figure)) for name, figure in plots],
        timelines=[(f"{line.person}: {line.name}", embedded(_timeline(line))) for line in lines],
    )


def roc_plot(curves: Curves) -> Figure:
    figure, axes = new_axes(4.6, 4.2)
    for name, (pain, scores) in curves.items():
        axes.plot(*roc_curve(pain, scores)[:2], label=f"{name}: {auc(pain, scores):.3f}")
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    axes.set(xlabel="False acceptance", ylabel="Hit rate")
    axes.legend(title="AUC", loc="lower right", frameon=False)
    return figure


def _people(results: dict[str, Any]) -> Figure:
    figure, axes = new_axes(4.6, 4.2)
    values = sorted(row["auc"] for row in results["by_person"] if row["auc"] is not None)
    axes.plot(values, "o", color=BLUE)
    axes.axhline(0.5, linestyle=":", color=GREY)
    axes.set(xlabel="People, from worst to best", ylabel="AUC", xticks=[], ylim=(0, 1.03))
    return figure


def _importance(importance: dict[str, float]) -> Figure:
    figure, axes = new_axes(9.4, 1 + 0.2 * len(importance))
    axes.barh(list(importance)[::-1], list(importance.values())[::-1], color=BLUE)
    axes.set(xlabel="Share of the gap between pain and no-pain scores, on people left out")
    axes.margins(y=0.01)
    return figure


def _most_telling(lines: Sequence[Timeline]) -> list[Timeline]:
    """Choose those with most false alerts, then one for each person before anyone's second."""
    turn: dict[str, int] = {}

    def rank(line: Timeline) -> tuple[int, int]:
        turn[line.person] = turn.get(line.person, 0) + 1
        return -int((line.values["raised"] & line.pain_free).sum()), turn[line.person]

    return sorted((line for line in lines if len(line.times_s)), key=rank)[:MAX_TIMELINES]


def _timeline(line: Timeline) -> Figure:
    figure, axes = new_axes(9.4, 1.5)
    shown = slice(None, None, -(-len(line.times_s) // MAX_POINTS))
    for start_s, end_s in line.episodes_s:
        axes.axvspan(start_s, end_s, color=ORANGE, alpha=0.15, linewidth=0)
    for start_s, end_s in line.unknown_s:
        axes.axvspan(start_s, end_s, color=GREY, alpha=0.12, linewidth=0)
    axes.plot(line.times_s[shown], line.values["score"][shown], color=BLUE, linewidth=1)
    axes.plot(line.times_s[shown], line.values["threshold"][shown], "--", color=GREY, linewidth=1)
    raised_s = line.times_s[line.values["raised"]]
    axes.plot(raised_s, np.full(len(raised_s), 1.08), "v", color="black")
    axes.set(
        xlim=(line.times_s[0] - 1, line.times_s[-1]),
        ylim=(-0.03, 1.16),
        ylabel="Score",
        xlabel="Seconds",
    )
    return figure
