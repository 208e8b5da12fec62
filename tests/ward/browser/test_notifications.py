from playwright.sync_api import expect

from tests.support.broker import wait_until
from tests.support.browsers import PHONE, signed_in_page
from tests.support.outbound import Beds, tables, ward_with
from tests.support.receivers import Webhook


def test_a_nurse_takes_a_bed_tests_their_phone_and_sees_when_it_fails(tmp_path, broker, chromium):
    pager = Webhook()
    toml = tables("notify", {"url": pager.url, "nurse": "nurse"})
    with pager, Beds(broker) as beds, ward_with(tmp_path, broker, toml) as ward:
        beds.switch_on("bed1", "bed2")
        wait_until(lambda: len(ward.station.beds) == 2)
        page, errors = signed_in_page(chromium, ward.url, size=PHONE), []
        page.on("pageerror", lambda error: errors.append(error))
        page.get_by_role("link", name="Notifications").click()
        page.get_by_label("bed2").check()
        page.get_by_role("button", name="Take the ticked beds").click()
        page.get_by_text("You are told of the ticked beds").wait_for()
        expect(page.get_by_label("bed2")).to_be_checked()
        page.get_by_role("button", name="Test nurse").click()
        page.get_by_text("the test was taken").wait_for()
        assert pager.received[0]["title"] == "Ward: test"
        pager.stop()
        page.goto("/")
        beds.raise_alarm("bed2")
        page.get_by_text("Alarms are not reaching nurse.").first.wait_for()
        page.goto("/notifications")
        page.get_by_role("button", name="Hand all back").click()
        page.get_by_text("You have no beds. Tick").wait_for()
        page.close()
    assert not errors
