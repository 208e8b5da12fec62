"""Action units on the Facial Action Coding System's scale, and the pain index made of them."""

import numpy as np

from dolor.core.records import Floats
from dolor.core.vision.names import UNITS

STRONGEST = 5.0  # FACS grades an action from A to E, which pain studies write as 1 to 5
SHUT_FROM = 0.6  # the share of the way that the lids have closed
ACTION_UNIT_NAMES = tuple(unit.upper() for unit in UNITS)


def action_units(units: Floats) -> dict[str, float]:
    """Grade the network's `units`: "AU01" to "AU26" from 0 to 5, "AU43" 0 or 1, and "pspi".

    PSPI, 0 to 16, is Prkachin and Solomon's (doi:10.1016/j.pain.2008.04.010). A unit that is hidden
    is NaN, and so is PSPI if it needs that unit.
    """
    graded = dict(zip(ACTION_UNIT_NAMES, (STRONGEST * units.clip(0, 1)).tolist(), strict=True))
    graded["AU43"] = float(np.heaviside(graded["AU43"] - STRONGEST * SHUT_FROM, 1))
    orbit = np.maximum(graded["AU06"], graded["AU07"])
    levator = np.maximum(graded["AU09"], graded["AU10"])
    return graded | {"pspi": float(graded["AU04"] + orbit + levator + graded["AU43"])}
