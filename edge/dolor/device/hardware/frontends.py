"""Volts to physical units, and loose electrodes, for Grove GSR, AD8232 and MyoWare boards."""

import numpy as np

from dolor.config import EcgSettings, EdaSettings, EmgSettings, FrontEndSettings
from dolor.core.records import Floats

OPEN_MARGIN_V = 0.01
RAIL_MARGIN_V = 0.15
MIN_GSR_V = 0.05  # lower than skin can pull it: the board has no power, or the electrodes touch
MIN_LOOSE_SHARE = 0.25


def to_units(front_end: FrontEndSettings, supply_v: float, volts: Floats) -> Floats:
    """Return microsiemens for skin conductance, and millivolts at the skin for the others."""
    if isinstance(front_end, EdaSettings):
        return 100 * (front_end.open_v - volts) / (supply_v + 2 * np.maximum(volts, 0))
    assert isinstance(front_end, EcgSettings | EmgSettings)
    return (volts - supply_v / 2) * (1000 / front_end.gain)


def is_loose(front_end: FrontEndSettings, supply_v: float, volts: Floats) -> bool:
    """Say whether half a second of output shows that an electrode is off."""
    if isinstance(front_end, EdaSettings):
        loose = (volts > front_end.open_v - OPEN_MARGIN_V) | (volts < MIN_GSR_V)
    else:
        loose = (volts < RAIL_MARGIN_V) | (volts > supply_v - RAIL_MARGIN_V)
    return bool(np.count_nonzero(loose) > MIN_LOOSE_SHARE * len(volts))
