"""Finding faces and their landmarks in portraits that the network has not been trained on."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dolor.core.records import Floats
from dolor.core.vision.still import StillReader
from dolor_tools.measure.metrics import ratio_over_people
from dolor_tools.measure.tables import interval
from dolor_tools.shipped.accuracy.stills import fit_to_frame
from dolor_tools.shipped.accuracy.study import Line, Picture, Study

# Eye corners, lid middles, mouth corners and lip middles: each point of London's template, and
# the two of ours whose midpoint stands for it.
_TEMPLATE_POINTS = {
    18: (36, 36), 22: (39, 39), 23: (42, 42), 27: (45, 45),
    20: (37, 38), 29: (40, 41), 25: (43, 44), 32: (46, 47),
    87: (48, 48), 93: (54, 54), 90: (51, 51), 106: (57, 57),
}  # fmt: skip


def portrait_lines(study: Study) -> Iterator[Line]:
    reader = study.reader

    def found(rows: list[Picture]) -> np.ndarray:
        return np.array([reader.face(study.frame(row)) is not None for row in rows])

    london = study.unseen("london")
    fronts = [row for row in london if row["label"] == "baseline"]
    errors = [_landmark_error(reader, study.data / row["name"]) for row in fronts]
    figure = ratio_over_people([row["subject"] for row in fronts], errors)
    yield f"Landmark error in eye spans, {len(fronts)} of `london`", interval(figure, ".2%")

    faces = study.unseen("fairface")
    hits = found(faces)
    figure = ratio_over_people(range(len(faces)), hits)
    yield f"Faces found, {len(faces)} of `fairface`", interval(figure, ".1%")
    groups, ages = (np.array([row[column] for row in faces]) for column in ("group", "age"))
    worst = min(sorted(set(groups)), key=lambda group: hits[groups == group].mean())
    parts = {f"worst group ({worst})": groups == worst}
    for title, rows in (parts | {f"ages {age}": ages == age for age in ("0-2", "70+")}).items():
        yield f"The same, {title}", f"{hits[rows].sum()} of {rows.sum()}"

    turned = [row for row in london + study.pictures("posed_pain") if row["view"] == "45"]
    yield "Faces found at 45 degrees", f"{found(turned).sum()} of {len(turned)}"


def _landmark_error(reader: StillReader, path: Path) -> float:
    """A face that is not found counts as a whole eye span."""
    frame, scale, margins = fit_to_frame(path)
    points = reader.landmarks(frame)
    if points is None:
        return 1.0
    template: Floats = np.loadtxt(path.with_suffix(".tem"), skiprows=1, max_rows=189)
    truth = template[list(_TEMPLATE_POINTS)] * scale + margins
    ours = points[np.array(list(_TEMPLATE_POINTS.values()))].mean(1)
    return float(np.linalg.norm(ours - truth, axis=1).mean() / np.linalg.norm(truth[3] - truth[0]))
