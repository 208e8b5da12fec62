"""Train the face head, the one that asks whether a baseline looks like pain, and calm's limits."""

import io
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from dolor.core.heads.head import Head, HeadSpec, log_odds
from dolor.core.records import Floats, Image
from dolor.core.vision import sight
from dolor.core.vision.fitting import Fitter
from dolor.core.vision.names import FEATURE_NAMES, UNITS
from dolor.core.vision.records import FaceModel
from dolor_tools.data.examples import Examples
from dolor_tools.shipped.face.expressions import PAIN
from dolor_tools.shipped.face.portraits import person_of, sets_thresholds
from dolor_tools.train.recipes import Recipe, Trees, fit_head

INPUTS = tuple(f"face.action.{unit}" for unit in UNITS)
_COLUMNS = np.array([FEATURE_NAMES.index(name) for name in INPUTS])
_BROW, _SMILE, _LIPS_PART, _SHUT = map(UNITS.index, ("au04", "au12", "au25", "au43"))
# The share of the forest's votes that is scored 0.5. It was chosen on the development people.
FACE_VOTES, FACE_SLOPE = 0.135, 1.5
# A real grimace moves the network's outputs less than a rendered one does, and a real smile more.
PAIN_GAINS, SMILE_GAINS, SMILE_COPIES = (0.5, 1.0), (0.6, 1.6), 6
# What lasts for hours must never alert. A nurse may want to see a sad or disgusted patient anyway.
WEIGHTS = {"sleep": 7.5, "everyday": 5, "photographed": 4, "rest": 3, "yawn": 3, "anger": 0.5}
WEIGHTS |= dict.fromkeys(("surprise", "smile", "laugh", "talking"), 2)
WEIGHTS |= dict.fromkeys(("sadness", "fear", "disgust"), 0.3)
EVERYDAY_CHANGES, FROWN = 3000, 0.3
# Of everyday portraits that are kept from the trees and the expression network.
FLAGGED_SHARE = 0.03
# A photograph is taken to show distress above the first, and to show none below the second.
DISTRESSED, UNTROUBLED = 0.6, 0.15
DISTRESSED_WEIGHT, SHUT_WEIGHT, AWAKE_WEIGHT = 16, 15, 3
# Shut eyes and an open mouth are left free, since calm patients lie like that for hours.
LIMITED, CALM_QUANTILES = ("au04", "au06", "au07", "au09", "au10", "au12", "au20"), (0.005, 0.99)
# Few features a split spread the vote over them all. The best on renderings is not the best on
# real faces.
_trees = partial(Trees, random_cuts=True, depth=None, rows_to_split=2, rows_per_leaf=3)


class Sittings(NamedTuple):
    crops: Image  # by sitting and shot; the first shot is the baseline
    kinds: NDArray[np.str_]
    photographs: Image  # crops of real faces
    names: NDArray[np.str_]  # their files
    distress: Floats  # how likely each is to show it


def _units(fitter: Fitter, crops: Image) -> Floats:
    """Read each crop as the device does. One that it would refuse is NaN."""
    each = crops.reshape(-1, *crops.shape[-2:])
    rows = np.full((len(each), len(UNITS)), np.nan)
    for row, crop in zip(rows, each, strict=True):
        key = fitter.read(fitter.fit(crop, np.eye(2, 3)))
        if not sight.fault(key.facing, key.visibility):
            row[:] = key.units
    return np.reshape(rows, (*crops.shape[:-2], -1))


def _examples(values: Floats, view: int, kinds: NDArray[np.str_], weights: Floats) -> Examples:
    """`view` is 0 for levels, and 1 for changes from the baseline."""
    read = np.isfinite(values).all(1)
    views = np.full((read.sum(), 3 * len(FEATURE_NAMES)), np.nan, np.float32)
    views[:, _COLUMNS + view * len(FEATURE_NAMES)] = values[read]
    return Examples.of("face", views, level=np.isin(kinds[read], list(PAIN)), weight=weights[read])


def _resting(real: Floats) -> Floats:
    return real[(real[:, _SMILE] < 0.35) & (real[:, _LIPS_PART] < 0.3)]


def _everyday_changes(real: Floats, rng: np.random.Generator) -> Floats:
    """Go part of the way from one resting portrait to any other that does not frown.

    No rendering squints, laughs or differs from day to day as real faces do.
    """
    easy = real[real[:, _BROW] < FROWN]
    start, end = (rng.choice(faces, EVERYDAY_CHANGES) for faces in (_resting(easy), easy))
    return (end - start) * rng.uniform(0.3, 1, (EVERYDAY_CHANGES, 1))


def _face_head(posed: Floats, real: Floats, sittings: Sittings) -> Head:
    rng, kinds = np.random.default_rng(0), sittings.kinds[:, 1:].ravel()
    changes = (posed[:, 1:] - posed[:, :1]).reshape(-1, len(UNITS))
    pain = np.isin(kinds, list(PAIN))
    changes[pain] *= rng.uniform(*PAIN_GAINS, (pain.sum(), 1))

    named = dict(zip(sittings.names.tolist(), real, strict=True))
    fronts = (
        (own, named.get(f"{person_of(name)}/neutral_front.jpg")) for name, own in named.items()
    )
    pairs = np.array([own - front for own, front in fronts if front is not None])
    smiles = np.tile(pairs[pairs[:, _SMILE] > 0.3], (SMILE_COPIES, 1))
    smiles *= rng.uniform(*SMILE_GAINS, (len(smiles), 1))
    smiles += rng.normal(0, 0.3, smiles.shape) * np.nanstd(changes, axis=0)
    everyday = _everyday_changes(real[sittings.distress < UNTROUBLED], rng)
    added = ["photographed"] * (len(pairs) + len(smiles)) + ["everyday"] * len(everyday)
    kinds = np.concatenate([kinds, added])
    weights = np.array([WEIGHTS.get(kind, 1) for kind in kinds])
    examples = _examples(np.concatenate([changes, pairs, smiles, everyday]), 1, kinds, weights)

    inputs = tuple(f"{name}:change" for name in INPUTS)
    calibration = FACE_SLOPE, -FACE_SLOPE * log_odds(FACE_VOTES)
    spec = HeadSpec("face", ("face",), inputs, 0.5, True, calibration=calibration)
    recipe = Recipe(spec, _trees(150, 3, leaves=250), balanced=False)
    return fit_head(recipe, examples, examples[np.arange(0, len(examples), 20)])


def _arrival_head(posed: Floats, real: Floats, sittings: Sittings) -> Head:
    # A patient who arrives looking angry or disgusted is worth a nurse's look either way.
    telling = ~np.isin(sittings.kinds, ("disgust", "anger"))
    distressed = sittings.distress > DISTRESSED
    weights = np.where(real[:, _SHUT] > 0.7, SHUT_WEIGHT, AWAKE_WEIGHT)
    weights *= sittings.distress < UNTROUBLED
    weights[distressed] = DISTRESSED_WEIGHT
    unseen = np.array([sets_thresholds(name) for name in sittings.names])
    taught = (weights > 0) & ~unseen
    examples = _examples(
        np.concatenate([posed[telling], real[taught]]),
        0,
        np.concatenate([sittings.kinds[telling], np.where(distressed, "grimace", "rest")[taught]]),
        np.concatenate([np.ones(telling.sum()), weights[taught]]),
    )
    spec = HeadSpec("arrival", ("face",), INPUTS, 0.5, False, role="arrival")
    recipe = Recipe(spec, _trees(50, 3, leaves=150), balanced=False)
    head = fit_head(recipe, examples, examples[np.arange(0, len(examples), 20)])
    everyday = real[unseen & np.char.startswith(sittings.names, "fairface/")]
    odds = [head.judge(row)[0] for row in everyday[np.isfinite(everyday).all(1)]]
    calibration = 1.0, -float(np.quantile(odds, 1 - FLAGGED_SHARE))
    return Head(replace(head.spec, calibration=calibration), head.classifier)


def _calm_limits(real: Floats) -> bytes:
    """Return the range of each unit in portraits whose lips are shut and unsmiling."""
    limited = [UNITS.index(unit) for unit in LIMITED]
    low, high = np.quantile(_resting(real)[:, limited], CALM_QUANTILES, axis=0)
    buffer = io.BytesIO()
    np.savez(buffer, columns=_COLUMNS[limited], low=low, high=high)
    return buffer.getvalue()


def build_face_heads(face_model: FaceModel, sittings: Sittings) -> tuple[FaceModel, Head, Head]:
    """Return the face model with calm's limits in it, the face head and the arrival head."""
    fitter = Fitter(face_model)
    posed, real = _units(fitter, sittings.crops), _units(fitter, sittings.photographs)
    return (
        face_model | {"calm.npz": _calm_limits(real)},
        _face_head(posed, real, sittings),
        _arrival_head(posed, real, sittings),
    )
