import pytest

from dolor_ward.outbound import courier
from tests.support.outbound import Beds
from tests.support.receivers import Webhook


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(courier, "LONGEST_BACK_OFF_S", 0.5)


@pytest.fixture
def beds(broker):
    with Beds(broker) as running:
        yield running


@pytest.fixture
def pager():
    with Webhook() as running:
        yield running
