"""A head on several sensors must earn its place: the device prefers it to narrower ones."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from dolor.core.heads.fusion import choose_heads
from dolor.core.records import Floats
from dolor_tools.data.examples import Flags
from dolor_tools.measure.metrics import auc, auc_gain, share
from dolor_tools.train.recipes import Recipe

Team = tuple[int, ...]  # the places of recipes whose log-odds are added
Threshold = Callable[[Team], tuple[float, bool]]  # and whether the team can alert


def judge_wider_heads(
    recipes: Sequence[Recipe], odds: Floats, pain: Flags, groups: NDArray, threshold_of: Threshold
) -> dict[str, dict[str, Any]]:
    """Set each head against the narrower ones that are kept, alone and as the device joins them.

    It is kept if it finds no less pain than any of them does, and its AUC is clearly above the
    best of theirs. Where it alone can alert, any gain will do. `odds` has a column for each
    recipe, from people left out; `groups` names those people.
    """
    kept: list[int] = []
    verdicts = {}
    for wide in sorted(range(len(recipes)), key=lambda index: len(recipes[index].spec.sensors)):
        spec = recipes[wide].spec
        inside = [i for i in kept if set(recipes[i].spec.sensors) < set(spec.sensors)]
        rows = np.isfinite(odds[:, [wide, *inside]]).all(1)
        if inside and len(set(pain[rows])) == 2:
            joined = choose_heads([recipes[i] for i in inside], spec.sensors)
            leading = [recipe for recipe in joined if recipe.spec.can_alert] or joined
            rivals = [*((i,) for i in inside), tuple(sorted(map(recipes.index, leading)))]
            rival, verdict = _judge(
                (wide,), rivals, odds[rows], pain[rows], groups[rows], threshold_of
            )
            verdicts[spec.name] = {"against": [recipes[i].spec.name for i in rival], **verdict}
            if not verdict["kept"]:
                continue
        kept.append(wide)
    return verdicts


def _judge(
    wide: Team,
    rivals: list[Team],
    odds: Floats,
    pain: Flags,
    groups: NDArray,
    threshold_of: Threshold,
) -> tuple[Team, dict[str, Any]]:
    scores = {team: expit(odds[:, team].sum(1)) for team in (wide, *rivals)}

    def hit_rate(team: Team) -> float:
        threshold, can_alert = threshold_of(team)
        return share(scores[team][pain] >= threshold) if can_alert else 0.0

    best = max(rivals, key=lambda team: auc(pain, scores[team]))
    gain = auc_gain(groups, pain, scores[wide], scores[best])
    own, theirs = hit_rate(wide), max(map(hit_rate, rivals))
    shown = gain["value"] if own and not theirs else gain["low"]
    kept = own >= theirs and (shown or 0) > 0
    return best, {"auc_gain": gain, "hit_rate": own, "narrower_hit_rate": theirs, "kept": kept}
