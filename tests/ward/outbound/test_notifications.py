import logging
import time

import pytest

from dolor_ward.outbound import notifier
from tests.support.broker import wait_until
from tests.support.outbound import outbound_of, tables, ward_with
from tests.support.receivers import NtfyServer, SmtpServer, Webhook


def texts(receiver):
    return [message["message"] for message in list(receiver.received)]


def wait_for_text(receiver, words):
    return wait_until(lambda: [text for text in texts(receiver) if words in text])[0]


def test_an_alarm_reaches_real_ntfy_and_smtp_servers_and_never_names_the_patient(
    tmp_path, broker, beds
):
    with NtfyServer(tmp_path) as ntfy, SmtpServer() as smtp:
        toml = tables("notify", {"url": ntfy.url}, {"url": smtp.url})
        with ward_with(tmp_path, broker, toml, beds={"bed1": "Säle <b>1</b>"}) as ward:
            beds.switch_on("bed1")
            wait_until(lambda: ward.station.beds["bed1"].assessment)
            ward.station.beds["bed1"].stay.hospital_number = "H-4711"
            alarm = beds.raise_alarm(reason="brow lowered\r\nBcc: someone@example.org")
            (pushed,), (mail,) = wait_until(ntfy.messages), smtp.wait_for()
    assert pushed["title"] == mail["Subject"] == "Säle <b>1</b>: pain alarm"
    assert mail["Bcc"] is None
    assert mail.get_content_type() == "text/plain"
    for text in (pushed["message"], mail.get_body(["plain"]).get_content()):
        assert all(part in text for part in ("brow lowered", f"{ward.url}/beds/bed1", alarm))
        assert "4711" not in text


def test_an_answer_or_a_pause_stops_the_escalation_and_a_reminder_starts_it_again(
    tmp_path, broker, beds, pager
):
    with Webhook() as charge:
        toml = tables("notify", {"url": pager.url}, {"url": charge.url, "after_s": 3})
        with ward_with(tmp_path, broker, toml):
            beds.switch_on("bed1", "bed2", "bed3")
            answered, paused = beds.raise_alarm("bed1"), beds.raise_alarm("bed2")
            pager.wait_for(2)
            beds.tell(answered, "acknowledged")
            beds.tell(paused, "paused")
            raised_at, ignored = time.time(), beds.raise_alarm("bed3")
            wait_for_text(charge, ignored)
            (message,) = charge.received
            assert message["at"] - raised_at >= 2.9
            beds.tell(paused, "resumed")
            wait_for_text(charge, paused)
            beds.tell(answered, "reminded")
            assert answered in wait_for_text(pager, "pain alarm, again")
            assert len(pager.received) == 4


def test_a_nurse_is_told_of_the_beds_that_they_have_taken_and_the_team_of_the_rest(
    tmp_path, broker, beds, pager
):
    with Webhook() as team:
        tiers = {"url": pager.url, "nurse": "Nurse"}, {"url": team.url, "after_s": 600}
        with ward_with(tmp_path, broker, tables("notify", *tiers)) as ward:
            beds.switch_on("bed1", "bed2")
            wait_until(lambda: len(ward.station.beds) == 2)
            nurse, form = ward.client(), {"hours": 8, "bed:bed1": "on", "bed:none": "on"}
            assert ward.client("viewer").post("/notifications/beds", data=form).status_code == 403
            assert "No address" in ward.client("admin").post("/notifications/beds", data=form).text
            assert "Beds taken: 1" in nurse.post("/notifications/beds", data=form).text
            assert 'name="bed:bed1" checked' in nurse.get("/notifications").text
            own, other = beds.raise_alarm("bed1"), beds.raise_alarm("bed2")
            wait_for_text(pager, own), wait_for_text(team, other)
            assert len(pager.received) == len(team.received) == 1
            nurse.post("/notifications/beds", data=form | {"hours": 0})
            wait_for_text(team, own)


def test_a_storm_is_one_summary_and_the_pain_alarm_in_it_goes_alone(
    tmp_path, broker, beds, pager, monkeypatch
):
    monkeypatch.setattr(notifier, "GATHER_S", 8)
    with ward_with(
        tmp_path, broker, tables("notify", {"url": pager.url}), silent_after_s=3
    ) as ward:
        beds.switch_on("bed0", *(f"bed{number}" for number in range(1, 61)))
        wait_until(lambda: len(ward.station.beds) == 61)
        beds.alive = {"bed0"}
        wait_until(lambda: outbound_of(ward)._pager.is_waiting("silent/bed1"))
        alarm = beds.raise_alarm("bed0")
        pain, summary = sorted(pager.wait_for(2), key=lambda message: message["type"])
    assert (pain["title"], pain["type"]) == ("bed0: pain alarm", "failure")
    assert alarm in pain["message"]
    assert summary["title"] == "Ward: 60 × not monitored"
    assert summary["message"].endswith("And 20 more.")


def test_many_pain_alarms_at_once_share_messages_and_each_is_there_in_full(
    tmp_path, broker, beds, pager
):
    pager.mode = "refuse"
    with ward_with(tmp_path, broker, tables("notify", {"url": pager.url})) as ward:
        alarms = {f"bed{number}": beds.raise_alarm(f"bed{number}") for number in range(40)}
        wait_until(lambda: outbound_of(ward).reports()[0].waiting == 40)
        pager.mode = "accept"
        for bed, alarm in alarms.items():
            assert f"{bed}: pain alarm: brow lowered.\n{ward.url}/beds/{bed}\n" in wait_for_text(
                pager, alarm
            )
    assert len(pager.received) == 3


def test_a_lost_broker_is_one_message_and_not_one_for_each_bed(tmp_path, broker, beds, pager):
    with ward_with(
        tmp_path, broker, tables("notify", {"url": pager.url}), silent_after_s=3
    ) as ward:
        beds.switch_on("bed1", "bed2")
        wait_until(lambda: len(ward.station.beds) == 2)
        broker.stop()
        assert [message["title"] for message in pager.wait_for()] == ["Ward: no link to the beds"]


def test_a_restart_sends_what_was_waiting_and_repeats_nothing(tmp_path, broker, beds, pager):
    with ward_with(tmp_path, broker, tables("notify", {"url": pager.url})) as ward:
        told = beds.raise_alarm("bed1")
        wait_for_text(pager, told)
        pager.stop()
        waiting, answered = beds.raise_alarm("bed2"), beds.raise_alarm("bed3")
        wait_until(lambda: outbound_of(ward).reports()[0].waiting == 2)
        beds.tell(answered, "acknowledged")
        beds.wait_until_confirmed()
        ward.stop()
        pager.start()
        ward.start()
        assert "since answered" in wait_for_text(pager, answered)
        assert [told in texts(pager)[0], waiting in texts(pager)[1]] == [True, True]
        assert len(pager.received) == 3


@pytest.mark.parametrize("mode", ["hang", "refuse"])
def test_a_failing_receiver_delays_no_other_and_shows_on_the_page_without_its_secret(
    tmp_path, broker, beds, pager, mode, caplog
):
    caplog.set_level(logging.INFO)
    with Webhook() as broken:
        broken.mode = mode
        url = f"json://user:s3cret@127.0.0.1:{broken.port}/s3cret?rto=2"
        toml = tables("notify", {"url": url, "name": "the pagers"}, {"url": pager.url})
        with ward_with(tmp_path, broker, toml) as ward:
            alarm = beds.raise_alarm()
            wait_for_text(pager, alarm)
            problems = wait_until(outbound_of(ward).problems)
            assert problems == [("Alarms are not reaching the pagers. Watch this screen.", True)]
            page = ward.client("admin").get("/notifications").text
            assert "Failing: it cannot be reached, or refuses." in page
            assert wait_until(
                lambda: "outbound" in ward.client(None).get("/health").json()["failing"]
            )
            broken.mode = "accept"
            wait_for_text(broken, alarm)
            wait_until(lambda: not outbound_of(ward).problems())
    assert "the pagers: it cannot be reached" in caplog.text
    assert "s3cret" not in page + caplog.text
    assert b"s3cret" not in ward.path.read_bytes()


def test_an_admin_tests_a_receiver_and_is_told_how_it_went(tmp_path, broker, pager):
    with ward_with(tmp_path, broker, tables("notify", {"url": pager.url})) as ward:
        admin, form = ward.client("admin"), {"receiver": outbound_of(ward).reports()[0].id}
        assert ward.client().post("/notifications/test", data=form).status_code == 403
        assert admin.post("/notifications/test", data={"receiver": "x"}).status_code == 404
        assert admin.post("/notifications/test", data=form).is_success
        assert [message["title"] for message in pager.received] == ["Ward: test"]
        pager.stop()
        assert "Tier 1: the test failed" in admin.post("/notifications/test", data=form).text


def test_the_heartbeat_stops_while_the_ward_could_not_pass_on_an_alarm(tmp_path, broker, pager):
    toml = tables("heartbeat", {"url": f"http://127.0.0.1:{pager.port}/ping/key", "every_s": 1})
    with ward_with(tmp_path, broker, toml) as ward:
        assert pager.wait_for()[0]["path"] == "/ping/key"
        broker.stop()
        fault = wait_until(lambda: outbound_of(ward).reports()[0].fault)
        assert fault == "withheld, as there is no link to the beds"
        beats, restarted_at = len(pager.received), time.time()
        broker.start()
        assert pager.wait_for(beats + 1)[beats]["at"] > restarted_at
