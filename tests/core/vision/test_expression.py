"""The second network, on the drawn face. It says nothing of real ones."""

from dataclasses import replace

import numpy as np
import pytest

from dolor.core.vision import relief
from dolor.core.vision.fitting import Fitter
from dolor.core.vision.names import UNITS
from dolor.core.vision.selftest import face_fingerprint
from dolor.core.vision.still import StillReader
from tests.support.scenes import BUNDLE, face


def test_relief_is_the_same_in_any_light_and_nothing_on_a_blank():
    middle = face()[80 : 80 + relief.SIDE_PX, 128 : 128 + relief.SIDE_PX].astype(np.float32)
    bright, dim, blank = relief.relief_of(np.stack([middle, 0.1 * middle + 40, 0 * middle]))
    assert bright.std() > 0.5
    assert np.allclose(bright, dim, atol=0.01)
    assert not blank.any()


@pytest.mark.parametrize("place", [{}, {"turn_deg": 90}])
def test_it_reads_a_lowered_brow_by_itself_whichever_way_the_head_lies(place):
    reader, fitter = StillReader(BUNDLE.face_model), Fitter(BUNDLE.face_model)
    keys = (reader.face(face(expression, **place)) for expression in ("calm", "pain"))
    calm, pain = (2 * fitter.read(replace(key, units=0 * key.units)).units for key in keys)
    assert (pain - calm)[UNITS.index("au04")] > 0.3


def test_a_bundles_own_test_covers_the_expression_network():
    without = {k: v for k, v in BUNDLE.face_model.items() if k != "expression.tflite"}
    assert len(face_fingerprint(BUNDLE.face_model)) > len(face_fingerprint(without))


def test_another_network_in_its_place_is_refused():
    with pytest.raises(ValueError, match="does not take a picture"):
        Fitter(BUNDLE.face_model | {"expression.tflite": BUNDLE.face_model["landmarks.tflite"]})
