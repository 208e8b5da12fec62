"""Acted pain and harmless changes, from stills of real people."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress

import cv2
import numpy as np
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial.transform import Rotation

from dolor.core.records import Floats, Image
from dolor.core.vision import layout
from dolor.core.vision.shape import ShapeModel
from dolor_tools.shipped.accuracy.filming import BASELINE_S, Shot, arrivals, changes, film_all
from dolor_tools.shipped.accuracy.study import Line, Picture, Study, count, counts
from dolor_tools.shipped.accuracy.videos import auc_line

ALERT_WITHIN_S, HELD_S = 20, 22
HARMLESS = ("happiness", "surprise", "neutral")
DOUBTFUL = ("wink", "sad")  # many are screwed-up faces that a nurse might query
SHUT_LIDS_EYE_SPANS = 0.03
_VIEWS = {"on its side": (90, 1), "at 35 degrees": (35, 1), "at 0.15 of the light": (0, 0.15)}


def _frontal(study: Study) -> tuple[list[Picture], list[Picture]]:
    """Return the baseline pictures of `posed_pain`, and its other frontal ones."""
    rows = [row for row in study.pictures("posed_pain") if row["view"] == "frontal"]
    calm = [row for row in rows if row["label"] == "baseline"]
    return calm, [row for row in rows if row not in calm]


def view_lines(study: Study) -> Iterator[Line]:
    calm, others = _frontal(study)
    own = [[row for row in others if row["subject"] == first["subject"]] for first in calm]
    people, pain = zip(
        *((r["subject"], r["label"] == "pain") for rows in own for r in rows), strict=True
    )
    for title, view in _VIEWS.items():
        scenes = []
        for first, rows in zip(calm, own, strict=True):
            rest = Shot(study.frame(first, *view), 6)
            shots = (shot for row in rows for shot in (Shot(study.frame(row, *view), 8), rest))
            scenes.append([rest._replace(seconds=BASELINE_S), *shots])
        scores = [held.score for scene in film_all(study.bundle, scenes) for held in scene[1::2]]
        yield auc_line(f"The same, the picture {title}", *map(np.array, (people, pain, scores)))


def held_lines(study: Study) -> Iterator[Line]:
    calm, others = _frontal(study)
    pairs = study.pairs(others, calm)
    alerts = [held.alert_s <= ALERT_WITHIN_S for held in changes(study.bundle, pairs, HELD_S)]
    kinds = {name: (name,) for name in ("pain", "disgust", "anger", "sadness", "fear")}
    for title, names in (kinds | {"smile, surprise or neutral": HARMLESS}).items():
        own = [row["expression"] in names for row in others]
        title = f"Alert within {ALERT_WITHIN_S} s of {title}"
        yield counts(title, list(compress(others, own)), compress(alerts, own))

    caught = [alert and row["label"] == "pain" for alert, row in zip(alerts, others, strict=True)]
    rows, pairs = list(compress(others, caught)), list(compress(pairs, caught))
    for title, turn in {"30 degrees of yaw": (0, 30), "25 of pitch": (25, 0)}.items():
        sides = (np.multiply(turn, (-1) ** index) for index in range(len(pairs)))
        seen = [
            (_turned(study, first, side), _turned(study, then, side))
            for (first, then), side in zip(pairs, sides, strict=True)
        ]
        still = (held.alerted for held in changes(study.bundle, seen, HELD_S))
        yield counts(f"Pain that alerts head-on, warped to {title}", rows, still)


def arrival_lines(study: Study) -> Iterator[Line]:
    calm, others = _frontal(study)
    pain = [row for row in others if row["label"] == "pain"]
    pairs = study.pairs(pain, calm)
    noticed = [seen.noticed for seen in arrivals(study.bundle, [then for _, then in pairs])]
    yield counts("Pain as the first face seen: flagged, or alerts", pain, noticed)
    calm += [row for row in study.pictures("everyday_faces") if row["label"] == "baseline"]
    seen = arrivals(study.bundle, [study.frame(row) for row in calm])
    yield counts("A calm first face, of both sets: the same", calm, (s.noticed for s in seen))

    smiles = {row["subject"]: row for row in others if row["expression"] == "happiness"}
    alerts = [held.alerted for held in changes(study.bundle, pairs, HELD_S)]
    scenes = [
        [Shot(study.frame(smiles[row["subject"]]), 45), Shot(first, 30), Shot(then, HELD_S)]
        for row, (first, then) in compress(zip(pain, pairs, strict=True), alerts)
    ]
    missed = (scene[-1].calm for scene in film_all(study.bundle, scenes))
    title = "Pain that alerts, after a smiling baseline: read as calm"
    yield counts(title, list(compress(pain, alerts)), missed)


def harmless_lines(study: Study) -> Iterator[Line]:
    everyday, posed = study.pictures("everyday_faces"), study.pictures("posed_pain")
    changed = [row for row in everyday if row["label"] != "baseline"]
    sets = {
        "`everyday_faces`": [row for row in changed if row["expression"] not in DOUBTFUL],
        "Its `wink` and `sad`": [row for row in changed if row["expression"] in DOUBTFUL],
        "Turns past three-quarters": [row for row in posed if row["view"] == "45"],
        "Turns to profile": [row for row in posed if row["view"] == "90"],
    }
    scenes = {title: (rows, study.pairs(rows, everyday + posed)) for title, rows in sets.items()}
    calm = _frontal(study)[0]
    frames = [study.frame(row) for row in calm]
    scenes["A cloth on the brows"] = calm, [(bare, _with_cloth(study, bare)) for bare in frames]
    for title, (rows, pairs) in scenes.items():
        held = changes(study.bundle, pairs, HELD_S)
        yield counts(f"{title}: alert", rows, (each.alerted for each in held))
        yield counts(f"{title}: assessed", rows, (each.assessed for each in held))


def portrait_scene_lines(study: Study) -> Iterator[Line]:
    london = study.unseen("london")
    for title, view in {"three-quarter views": "45", "profiles": "90"}.items():
        rows = [row for row in london if row["view"] == view]
        held = changes(study.bundle, study.pairs(rows, london), HELD_S)
        yield f"`london`, {title}: alert", count(each.alerted for each in held)
        yield f"`london`, {title}: assessed", count(each.assessed for each in held)

    def first_faces(title: str, rows: Sequence[Picture], infant: bool = False) -> Iterator[Line]:
        frames = [study.frame(row) for row in rows]
        seen = arrivals(study.bundle, frames, "neonate" if infant else "adult")
        noticed, alerts = count(each.noticed for each in seen), sum(each.alerted for each in seen)
        yield f"{title}: flagged, or alerts", f"{noticed}; {alerts} alert"
        if infant:
            yield f"{title}: assessed, or flagged", count(s.assessed or s.flagged for s in seen)

    faces, marked = study.unseen("fairface"), study.pictures("fairface", "infants.csv")
    ages: dict[str, Callable[[str], bool]] = {
        "3 to 69": lambda age: age not in ("0-2", "70+"),
        "over 70": lambda age: age == "70+",
    }
    for title, holds in ages.items():
        yield from first_faces(f"First face, {title}", [row for row in faces if holds(row["age"])])
    narrow = [row for row in study.unseen("fairface_lively") if row["trait"] == "narrow eyes"]
    yield from first_faces("First face, eyes shut", [r for r in narrow if _eyes_shut(study, r)])
    for state in "crying", "asleep":
        rows = [row for row in marked if row["state"] == state]
        yield from first_faces(f"`neonate`, {state}", rows, infant=True)
    named = {row["name"] for row in marked}
    rows = [row for row in faces if row["age"] == "0-2" and row["name"] not in named]
    yield from first_faces("`neonate`, other infants", rows, infant=True)


def _eyes_shut(study: Study, row: Picture) -> bool:
    points = study.reader.landmarks(study.frame(row))
    if points is None:
        return False
    gaps = np.linalg.norm(points[[37, 38, 43, 44]] - points[[41, 40, 47, 46]], axis=1)
    return bool(gaps.mean() < SHUT_LIDS_EYE_SPANS * layout.eye_span(points))


def _with_cloth(study: Study, bare: Image) -> Image:
    covered, points = bare.copy(), study.reader.landmarks(bare)
    if points is not None:
        bottom = int(points[17:27, 1].max())
        top = max(0, int(bottom - 0.7 * layout.eye_span(points)))
        covered[top:bottom, int(points[0, 0]) : int(points[16, 0])] = 225
    return covered


def _turned(study: Study, picture: Image, pitch_yaw_deg: Floats) -> Image:
    """Lay the picture on the generic face and turn that. It hides nothing, as a real turn would."""
    points = study.reader.landmarks(picture)
    if points is None:
        return picture
    centre, span = points.mean(0), layout.eye_span(points)
    depths = ShapeModel(study.bundle.face_model["shape.npz"]).generic[:, 2] * span
    ring = 1.7 * span * np.exp(1j * np.linspace(0, 2 * np.pi, 12, endpoint=False))
    around = np.column_stack([ring.real, ring.imag, np.full(len(ring), depths.max())])
    solid = np.vstack([np.column_stack([points - centre, depths]), around])
    moved = Rotation.from_euler("xy", pitch_yaw_deg, degrees=True).apply(solid)[:, :2]
    rows, columns = np.indices(picture.shape)
    back = LinearNDInterpolator(moved + centre, solid[:, :2] + centre, 0)(columns, rows)
    x, y = back.astype(np.float32).transpose(2, 0, 1)
    return np.asarray(cv2.remap(picture, x.copy(), y.copy(), cv2.INTER_LINEAR), np.uint8)
