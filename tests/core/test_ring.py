import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dolor.core.ring import Ring


@given(
    st.integers(1, 9),
    st.lists(st.integers().map(lambda n: n % 99) | st.lists(st.integers(0, 99), max_size=25)),
)
def test_ring_holds_the_newest_rows_in_order(capacity, writes):
    ring, everything = Ring(capacity), []
    for write in writes:
        if isinstance(write, list):
            ring.extend(np.array(write))
            everything += write
        else:
            ring.append(write)
            everything.append(write)
        assert ring.view().tolist() == everything[-capacity:]
