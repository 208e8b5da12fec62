"""No page grows with the number of beds until it holds up their alarms."""

import re

from dolor_ward.web.pages import BEDS_A_SHEET
from tests.support.puppets import numbered
from tests.support.wards import running_ward


def test_the_handover_comes_in_sheets_that_have_each_bed_once(tmp_path, broker):
    beds = numbered(BEDS_A_SHEET + 1)
    with running_ward(tmp_path, broker.settings(), beds=beds) as ward:
        nurse = ward.client()
        first, second = (nurse.get(f"/handover{query}").text for query in ("", "?sheet=2"))
    assert 'href="?sheet=2"' in first and "Sheet 2 of 2" in second
    assert re.findall(r'href="/beds/(\w+)"', first + second) == list(beds)


def test_the_handover_lists_beds_in_the_boards_order(tmp_path, broker):
    beds = {"a": "Bay 2", "b": "Bay 10", "c": "ICU"}
    with running_ward(tmp_path, broker.settings(), beds=beds) as ward:
        assert re.findall(r'href="/beds/(\w+)"', ward.client().get("/handover").text) == list(beds)
