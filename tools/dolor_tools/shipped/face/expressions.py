"""Random expressions, as mixes of action units."""

import numpy as np

from dolor.core.records import Floats
from dolor.demo.simulation.expressions import Actions

Ranges = dict[str, tuple[float, float]]
_EYES: Ranges = {"lid_tighten": (0.2, 1.1), "cheek_raise": (0.1, 1.1)}
_MOUTH: Ranges = {"lip_stretch": (-0.4, 1), "lips_part": (-0.3, 1.3), "jaw_drop": (-0.5, 0.5)}
_SHUT: Ranges = {"eyes_close": (-0.6, 1.4)}
_BROW: Ranges = {"brow_lower": (0.3, 1.1), "inner_brow_raise": (-0.4, 0.8)}
# Prkachin and Solomon's units in the ways that people combine them. A unit drawn below 0 is absent.
PAIN: dict[str, Ranges] = {
    "grimace": {"nose_wrinkle": (0, 1), "lip_raise": (0, 1)} | _BROW | _EYES | _MOUTH | _SHUT,
    "wince": {"lip_press": (-1, 1), "lip_stretch": (-0.5, 0.8), "pucker": (-1, 1)}
    | _BROW | _EYES | _SHUT,
    "gritted teeth": {"lip_raise": (0.2, 1), "smile": (-0.2, 0.6)}
    | _BROW | _EYES | _SHUT | {"lip_stretch": (0.3, 1.1), "lips_part": (0.4, 1.4)},
    "anguish": {"brow_lower": (0.3, 1), "inner_brow_raise": (0.3, 1), "lip_raise": (-0.3, 0.8)}
    | _EYES | _MOUTH | _SHUT,
    "squeezed eyes": {"nose_wrinkle": (-0.2, 1), "smile": (-0.4, 0.8), "eyes_close": (0.7, 1.5)}
    | _BROW | _MOUTH | {"lid_tighten": (0.6, 1.1), "cheek_raise": (0.5, 1.1)},
    "cry": {"nose_wrinkle": (0, 0.8), "lip_raise": (0, 0.8), "corner_drop": (-0.3, 0.7)}
    | _BROW | _EYES | {"eyes_close": (0.3, 1.5), "lip_stretch": (0.3, 1.1)}
    | {"lips_part": (0, 1), "jaw_drop": (0.2, 0.9)},
    "gasp": {"lid_tighten": (0, 0.6), "cheek_raise": (0, 0.6), "lip_raise": (0, 0.8)}
    | _BROW | {"lips_part": (0.3, 1.3), "jaw_drop": (-0.1, 0.6), "smile": (-0.3, 0.4)},
}  # fmt: skip
NO_PAIN: dict[str, Ranges] = {
    "rest": {},
    "talking": {"jaw_drop": (-0.1, 0.5), "lips_part": (0, 0.8), "pucker": (-1, 1)}
    | {"lip_stretch": (-0.6, 0.5), "outer_brow_raise": (-1, 0.6), "brow_lower": (-0.6, 0.3)},
    "smile": {"smile": (0.3, 1.5), "cheek_raise": (0, 1), "lips_part": (-0.4, 1.5)}
    | {"lid_tighten": (-0.3, 0.6), "lip_raise": (-0.4, 0.5)},
    "laugh": {"smile": (0.9, 1.5), "lips_part": (0.6, 1.5), "jaw_drop": (0, 0.6)}
    | {"eyes_close": (-0.8, 0.8), "nose_wrinkle": (-0.5, 0.3)} | _EYES,
    "yawn": {"jaw_drop": (0.7, 1.15), "eyes_close": (0, 1.3), "lid_tighten": (0, 0.7)}
    | {"brow_lower": (-0.5, 0.3), "inner_brow_raise": (-0.5, 0.6)},
    "sleep": {"eyes_close": (0.5, 2), "jaw_drop": (-0.5, 0.4)},
    "surprise": {"inner_brow_raise": (0.3, 1.1), "outer_brow_raise": (0.3, 1.1)}
    | {"eyes_widen": (0, 1), "jaw_drop": (-0.2, 0.8), "smile": (-0.8, 0.6)},
    "sadness": {"inner_brow_raise": (-0.2, 1), "brow_lower": (0, 0.6), "corner_drop": (0.2, 1.1)}
    | {"eyes_close": (-0.3, 0.5), "lip_press": (-0.5, 0.8)},
    "fear": {"inner_brow_raise": (0.3, 1), "outer_brow_raise": (0, 0.8), "brow_lower": (0, 0.7)}
    | {"eyes_widen": (0.2, 1)} | _MOUTH,
    "anger": {"brow_lower": (0.3, 1), "eyes_widen": (0, 0.8), "lid_tighten": (0, 0.5)}
    | {"lip_press": (0, 1), "pucker": (-0.5, 0.5)},
    "disgust": {"nose_wrinkle": (0.2, 1), "lip_raise": (0.2, 1), "corner_drop": (0, 1)}
    | {"brow_lower": (0, 0.6), "lid_tighten": (0, 0.6), "cheek_raise": (0, 0.7)}
    | {"lips_part": (-0.8, 0.8)},
}  # fmt: skip
KINDS = PAIN | NO_PAIN


def draw_actions(kinds: np.ndarray, rng: np.random.Generator) -> Floats:
    """Draw an expression of each of these `KINDS`, with a little of every other unit."""
    spans = np.array(
        [[ranges.get(name, (0, 0)) for name in Actions._fields] for ranges in KINDS.values()]
    )[kinds]
    actions = rng.uniform(spans[..., 0], spans[..., 1]).clip(0)
    return _possible(actions + rng.normal(-0.03, 0.08, actions.shape).clip(0))


def any_actions(count: int, rng: np.random.Generator) -> Floats:
    """Draw named expressions, mild to full, and free mixes that teach each unit apart."""
    named = draw_actions(rng.integers(len(KINDS), size=count), rng)
    named *= rng.uniform(0.4, 1.4, (count, 1)).clip(max=1)
    free = rng.uniform(0, 1.15, named.shape)
    free *= rng.random(named.shape) < rng.uniform(0, 0.4, (count, 1))
    free[rng.random(count) < 0.12, -1] = 1
    return _possible(np.where(rng.random((count, 1)) < 0.45, named, free))


def _possible(actions: Floats) -> Floats:
    """Lids shut no further than shut, and neither lids nor lips open and close at once."""
    units = Actions(*actions.T)
    shut = np.minimum(units.eyes_close, 1)
    pressed = units.lip_press * np.clip(1 - 3 * (units.lips_part + units.jaw_drop), 0, 1)
    wide = units.eyes_widen * np.clip(1 - 2 * shut - units.lid_tighten, 0, 1)
    units = units._replace(eyes_close=shut, lip_press=pressed, eyes_widen=wide)
    return np.array(units, np.float32).T
