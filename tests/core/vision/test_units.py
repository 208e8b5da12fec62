import math

import numpy as np

from dolor.core.vision.names import UNITS
from dolor.core.vision.units import action_units


def graded(**levels):
    return action_units(np.array([levels.get(unit, 0.0) for unit in UNITS]))


def test_pspi_adds_the_brow_the_stronger_of_each_pair_and_shut_eyes():
    units = graded(au04=0.4, au06=0.2, au07=0.6, au09=0.8, au10=0.2, au12=1, au43=0.9)
    assert math.isclose(units["pspi"], 2 + 3 + 4 + 1)


def test_grades_stay_on_their_scale():
    assert graded(**dict.fromkeys(UNITS, 1.4))["pspi"] == 16
    assert set(graded(**dict.fromkeys(UNITS, -0.2)).values()) == {0}
    assert graded(au43=0.4)["AU43"] == 0


def test_pspi_is_missing_when_a_unit_that_it_needs_is_hidden():
    assert all(math.isnan(graded(**{unit: np.nan})["pspi"]) for unit in ("au04", "au07", "au43"))
    assert graded(au01=np.nan)["pspi"] == 0
