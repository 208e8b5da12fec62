"""Each action unit against real faces that are known to show it. None of them is FACS-coded."""

from collections.abc import Iterator

import numpy as np

from dolor.core.vision.units import action_units
from dolor_tools.measure.metrics import auc
from dolor_tools.shipped.accuracy.study import Line, Study

HEADER = ("Unit", "Pictures that should show it", "Mean rise", "AUC against neutral ones")
# The expression that Ekman and Friesen, or Prkachin, found to hold each unit.
_SHOWN_BY = {
    "AU01 inner brow raiser": "surprise",
    "AU02 outer brow raiser": "surprise",
    "AU04 brow lowerer": "pain",
    "AU05 upper lid raiser": "surprise",
    "AU06 cheek raiser": "happiness",
    "AU07 lid tightener": "pain",
    "AU09 nose wrinkler": "disgust",
    "AU10 upper lip raiser": "disgust",
    "AU12 lip corner puller": "happiness",
    "AU15 lip corner depressor": "sadness",
    "AU18 lip pucker": "anger",
    "AU20 lip stretcher": "fear",
    "AU24 lip presser": "anger",
    "AU25 lips part": "happiness",
    "AU26 jaw drop": "surprise",
    "AU43 eyes closed": "sleepy",
    "pspi": "pain",
}


def unit_lines(study: Study) -> Iterator[Line]:
    rows = [row for row in study.pictures("posed_pain") if row["view"] == "frontal"]
    yale = study.pictures("everyday_faces")
    rows += [row for row in yale if row["expression"] in ("normal", "sleepy")]
    found = [(row, key) for row in rows if (key := study.reader.face(study.frame(row)))]
    graded = [action_units(key.units) for _, key in found]
    rest = {
        row["subject"]: grades
        for (row, _), grades in zip(found, graded, strict=True)
        if row["label"] == "baseline"
    }

    def rises(unit: str, expression: str) -> list[float]:
        return [
            grades[unit] - rest[row["subject"]][unit]
            for (row, _), grades in zip(found, graded, strict=True)
            if row["expression"] == expression and row["label"] != "baseline"
        ]

    for title, expression in _SHOWN_BY.items():
        shown, neutral = (rises(title[:4], name) for name in (expression, "neutral"))
        area = auc([True] * len(shown) + [False] * len(neutral), shown + neutral)
        name = "PSPI" if title == "pspi" else title
        yield name, f"{len(shown)} of {expression}", f"{np.mean(shown):.1f}", f"{area:.2f}"
