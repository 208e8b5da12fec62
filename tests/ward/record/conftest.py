from contextlib import closing

import pytest

from tests.support.sandbox import Sandbox


@pytest.fixture
def box(tmp_path):
    with closing(Sandbox(tmp_path)) as sandbox:
        yield sandbox
