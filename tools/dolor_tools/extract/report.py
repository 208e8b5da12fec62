"""One recording on one self-contained page, with every signal on one time axis."""

from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MultipleLocator

from dolor.core.vision.units import STRONGEST
from dolor.replay.inputs import ReplayInputs
from dolor.replay.summary import FULL_SCALE, STATE_NAMES, UNIT_LABELS, clock
from dolor_tools.extract.overview import MAX_ALERTS, Overview
from dolor_tools.extract.search import Found
from dolor_tools.plots import BLUE, GREY, ORANGE, embedded

_UNSEEN = "#d9d9d9"
_TICKS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400)
# The last is the least span to draw, so that a steady value does not look restless.
_VITALS = {
    "eda": ("skin_conductance_us", "Skin conductance, µS", 0.2),
    "ecg": ("heart_rate_bpm", "Heart rate, beats a minute", 10),
}


def render(found: Found, inputs: ReplayInputs, overview: Overview) -> str:
    bundle, profile = inputs.bundle, inputs.settings.bed.profile
    template = files(__package__).joinpath("report.html").read_text("utf-8")
    return jinja2.Template(template, autoescape=True).render(
        name=found.name.name,
        files=[path.name for path in (found.video, *found.signals) if path],
        model=bundle.label,
        profile=profile,
        study=bundle.manifest.validated_by.get(profile),
        has_baseline=bool(inputs.baselines),
        simulated=inputs.simulated,
        overview=overview,
        is_cut=len(overview.alerts) == MAX_ALERTS,
        state_names=STATE_NAMES,
        clock=clock,
        plot=embedded(_figure(overview)),
    )


def _figure(overview: Overview) -> Figure:
    sensors, edges_s = list(overview.statuses), overview.edges_s
    heights = {"score": 2.0, "face": 3.2, "eda": 1.2, "ecg": 1.2, "gaps": 0.7 + 0.2 * len(sensors)}
    heights = {key: height for key, height in heights.items() if key in ("score", "gaps", *sensors)}
    figure = Figure((10, sum(heights.values()) + 0.4), layout="constrained")
    every = figure.subplots(len(heights), sharex=True, height_ratios=list(heights.values()))
    for key, axes in zip(heights, every, strict=True):
        axes.spines[["top", "right"]].set_visible(False)
        if key == "score":
            title = _draw_score(axes, overview)
        elif key == "face":
            rows = [overview.mean(u) / FULL_SCALE.get(u, STRONGEST) for u in UNIT_LABELS]
            labels = [f"{unit.upper()} {name}" for unit, name in UNIT_LABELS.items()]
            _draw_rows(axes, edges_s, rows, labels, "Blues")
            title = "Action units: darker is stronger, grey is not seen"
        elif key == "gaps":
            rows = [overview.mean(name) for name in (*sensors, "unwatched")]
            _draw_rows(axes, edges_s, rows, [*sensors, "no pain alert possible"], "Greys")
            title = "Gaps: dark where there is no usable signal"
        else:
            name, title, least = _VITALS[key]
            axes.stairs(overview.mean(name), edges_s, baseline=None, color=BLUE)
            low, high = axes.get_ylim()
            more = max(0, least - (high - low)) / 2
            axes.set_ylim(low - more, high + more)
        axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
    step_s = next((step_s for step_s in _TICKS_S if edges_s[-1] / step_s <= 12), edges_s[-1] / 8)
    axes.xaxis.set_major_locator(MultipleLocator(step_s))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda time_s, _: clock(max(time_s, 0))))
    axes.set(xlim=(0, edges_s[-1]), xlabel="Time from the start")
    return figure


def _draw_score(axes: Any, overview: Overview) -> str:
    edges_s = overview.edges_s
    in_episode = np.nan_to_num(overview.peak("in_episode"))
    axes.stairs(in_episode, edges_s, fill=True, color=ORANGE, alpha=0.15, label="episode")
    axes.stairs(overview.peak("score"), edges_s, baseline=None, color=BLUE, label="score")
    threshold = overview.mean("threshold")
    axes.stairs(threshold, edges_s, baseline=None, color=GREY, linestyle="--", label="threshold")
    for kind, marker, colour in ("pain", "v", ORANGE), ("technical", "s", "black"):
        times_s = [t for t, a in overview.alerts if (a.kind, a.event) == (kind, "raised")]
        axes.plot(times_s, [1.07] * len(times_s), marker, color=colour, label=f"{kind} alert")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=5, frameon=False, fontsize=9)
    axes.set(ylim=(-0.03, 1.14), yticks=(0, 0.5, 1))
    return "Score" if edges_s[1] == 1 else f"Highest score in each {edges_s[1]:g} s"


def _draw_rows(axes: Any, edges_s: Any, rows: list[Any], labels: list[str], colours: str) -> None:
    palette = colormaps[colours].with_extremes(bad=_UNSEEN)
    extent = (0, edges_s[-1], len(rows) - 0.5, -0.5)
    axes.imshow(rows, palette, aspect="auto", interpolation="none", vmin=0, vmax=1, extent=extent)
    axes.set_yticks(range(len(rows)), labels, fontsize=9)
