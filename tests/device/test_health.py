"""The light, the nurse call and the memory guard, in the service's loop."""

import fcntl
import os
from contextlib import closing

import pytest

from dolor.core.errors import InputError
from dolor.core.records import Tick
from dolor.device.health import Health
from dolor.protocol.messages import AssessmentMessage
from tests.support.broker import wait_until
from tests.support.fakes.gpio import GpioChip
from tests.support.services import simulated_service


def test_the_light_flashes_until_a_receipt_comes(tmp_path, broker, pins):
    ward, device = broker.subscribe(), f'gpio_chip = "{os.devnull}"\nalarm_pin = 22'
    agent, feed = simulated_service(tmp_path, broker, False, device, receipt_timeout_s=0.2)
    push, steps = agent.step, {}

    def scripted_push(sample):
        for message in (messages := push(sample)):
            steps.pop(message.time, lambda: None)()
        return messages

    def lose_receipts():
        assert pins.levels[22] == [0]
        agent.bed.set_fault("model", "a fault, for something to deliver")
        agent.bed.push(None)
        wait_until(lambda: agent.bed.delivery_failing)

    def send_receipts():
        ward.receipts = True
        wait_until(lambda: not agent.bed.delivery_failing)

    steps.update({2: lose_receipts, 7: send_receipts, 8: feed.stop})
    agent.step = scripted_push
    with agent:
        agent.run(feed)
        assert pins.levels[22] == [0, 1, 0, 1, 0, 1, 0]


def test_a_light_that_cannot_be_driven_is_an_alarm_and_stops_nothing(tmp_path, broker):
    ward, device = broker.subscribe(), f'gpio_chip = "{tmp_path}/absent"\nalarm_pin = 22'
    agent, feed = simulated_service(tmp_path, broker, False, device)
    with agent, closing(Health(agent.config, agent.bed, feed)):
        agent.step(Tick(1))
        assert "absent: line 22" in ward.wait_for("alert", cause="alarm light")["reason"]
        assert ward.wait_for("assessment")["time"] == 1


def test_it_stops_when_its_memory_is_over_the_limit(tmp_path, broker):
    agent, feed = simulated_service(tmp_path, broker, False, limit_mib=1)
    with pytest.raises(InputError, match="max_memory_mib"), agent:
        agent.run(feed)


RELAY, BUTTON = 23, 24


class CallBell:
    """A bed with a relay and a button, whose broker is down."""

    def __init__(self, tmp_path, broker, pins, fail_safe, tables=""):
        broker.stop()
        tables += f"[nurse_call]\nrelay_pin = {RELAY}\nanswer_pin = {BUTTON}\n"
        tables += f"fail_safe = {str(fail_safe).lower()}\n"
        device = f'gpio_chip = "{os.devnull}"'
        self.agent, feed = simulated_service(tmp_path, broker, True, device, tables=tables)
        self.health = Health(self.agent.config, self.agent.bed, feed)
        self._samples, self._pins, self._fail_safe = iter(feed), pins, fail_safe

    @property
    def is_calling(self):
        return self._pins.levels[RELAY][-1] != self._fail_safe

    @property
    def pain(self):
        return [alarm for alarm in self.agent.bed.alarms if alarm.kind == "pain"]

    def run(self, seconds, until=lambda: False):
        while seconds and not until():
            if messages := self.agent.step(next(self._samples)):
                self.health.show(messages)
                seconds -= sum(isinstance(message, AssessmentMessage) for message in messages)


@pytest.fixture
def pins(monkeypatch):
    chip = GpioChip()
    monkeypatch.setattr(fcntl, "ioctl", chip.ioctl)
    return chip


@pytest.mark.parametrize("fail_safe", [True, False])
def test_the_relay_calls_from_a_pain_alarm_to_its_answer_with_no_network(
    tmp_path, broker, pins, fail_safe
):
    bell = CallBell(tmp_path, broker, pins, fail_safe)
    with bell.agent, closing(bell.health):
        bell.agent.bed.set_fault("model", "a technical alarm, which calls nobody")
        pins.drive(BUTTON, 1)  # stuck
        bell.run(90, until=lambda: bell.is_calling or bell.pain)
        assert bell.is_calling
        assert bell.pain
        bell.run(4)
        for level in (0, 1, 0):  # and then only brushed
            pins.drive(BUTTON, level)
            bell.run(1)
        assert bell.is_calling
        pins.drive(BUTTON, 1)
        bell.run(3)
        assert not bell.is_calling
        assert [alarm.acknowledged for alarm in bell.pain] == [True]
    assert bell.is_calling == fail_safe  # the service has ended


def test_a_silent_study_calls_nobody(tmp_path, broker, pins):
    study = '[record]\nfolder = "kept"\n[study]\nsilent = true\n'
    bell = CallBell(tmp_path, broker, pins, False, study)
    with bell.agent, closing(bell.health):
        bell.run(85)
        assert "pain" in [alarm.kind for alarm in bell.agent.bed.monitor.alarm_state.alarms]
        assert pins.levels[RELAY] == [0]


def test_a_relay_that_cannot_be_driven_is_an_alarm(tmp_path, broker):
    bell = CallBell(tmp_path, broker, None, True)  # on a file that is no GPIO chip
    with bell.agent, closing(bell.health):
        bell.run(1)
        assert "nurse call" in [alarm.cause for alarm in bell.agent.bed.alarms]
