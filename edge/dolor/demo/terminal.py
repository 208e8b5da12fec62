"""A simulated patient, the real pipeline, a real broker, and a subscriber that shows the result."""

import logging
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import closing

from paho.mqtt.client import MQTTMessage

from dolor.config import Config
from dolor.core.bundle.codec import load_bundle
from dolor.core.records import Frame
from dolor.core.settings import BedSettings
from dolor.demo.broker import embedded_broker
from dolor.demo.simulation.patient import DEMO_SCRIPT, SimulatedPatient
from dolor.demo.views import View
from dolor.device.bed import Bed
from dolor.protocol import topics
from dolor.protocol.connect import make_client
from dolor.protocol.messages import (
    Acknowledge,
    AlertMessage,
    AssessmentMessage,
    BedMessage,
    Received,
    decode,
    encode,
)
from dolor.protocol.settings import MqttSettings

BED = "demo"
SCRIPT_S = sum(seconds for _, seconds in DEMO_SCRIPT)
SHOW_SPEED = 3.0
ANSWER_AFTER_S = 15.0
_PATIENCE_S = 60.0


class Nurse:
    """An ordinary subscriber. It confirms each alert, and answers it a little later."""

    def __init__(self, settings: MqttSettings) -> None:
        self._arrived: queue.SimpleQueue[MQTTMessage] = queue.SimpleQueue()
        self._seen: set[tuple[str, int]] = set()
        self._unanswered: dict[str, float] = {}
        subscribed = threading.Event()
        self._client = make_client(settings, "demo-nurse")
        self._client.on_connect = self._subscribe
        self._client.on_subscribe = lambda *_: subscribed.set()
        self._client.on_message = lambda client, userdata, message: self._arrived.put(message)
        self._client.loop_start()
        if not subscribed.wait(_PATIENCE_S):
            raise TimeoutError("the demo's broker does not answer")

    def receive(self, count: int) -> Iterator[BedMessage]:
        """Yield the next `count` messages from the broker, leaving out repeats."""
        while count:
            arrived = self._arrived.get(timeout=_PATIENCE_S)
            if topics.split(arrived.topic)[1] == topics.ASSESSMENT:
                assessment = decode(bytes(arrived.payload), AssessmentMessage)
                self._answer_due(assessment.time)
                yield assessment
            else:
                alert = decode(bytes(arrived.payload), AlertMessage)
                self._send(Received(alert.id, alert.event, alert.sequence))
                if (alert.id, alert.sequence) in self._seen:
                    continue
                self._seen.add((alert.id, alert.sequence))
                if alert.event == "raised":
                    self._unanswered[alert.id] = alert.time + ANSWER_AFTER_S
                yield alert
            count -= 1

    def close(self) -> None:
        self._client.disconnect()

    def _subscribe(self, *_: object) -> None:
        names = (topics.ASSESSMENT, topics.ALERT)
        self._client.subscribe([(topics.topic(BED, name), 1) for name in names])

    def _answer_due(self, time_s: float) -> None:
        for alert_id in [i for i, due_s in self._unanswered.items() if due_s <= time_s]:
            del self._unanswered[alert_id]
            self._send(Acknowledge(id=alert_id, by="simulated nurse"))

    def _send(self, command: Received | Acknowledge) -> None:
        self._client.publish(topics.topic(BED, topics.COMMAND), encode(command), 1)


def run_demo(view: View, seconds: float | None) -> None:
    """Play `seconds` of the script at full speed or, given None, all of it at a pace to watch."""
    logging.getLogger("dolor.device").setLevel(logging.WARNING)  # the view says who answered
    patient = SimulatedPatient()
    bundle = load_bundle()
    with embedded_broker() as settings, closing(Nurse(settings)) as nurse:
        config = Config(bed=BedSettings(id=BED), mqtt=settings)
        with Bed(config, bundle, connect=True, simulated=True) as bed, view.open(settings.broker):
            started_s = time.monotonic()
            for sample in patient.samples(SCRIPT_S if seconds is None else seconds):
                if isinstance(sample, Frame):
                    if seconds is None:
                        due_s = started_s + sample.time_s / SHOW_SPEED
                        time.sleep(max(due_s - time.monotonic(), 0))
                    view.show_patient(sample, patient.expression_at(sample.time_s))
                # The bed says only how many to expect. What is shown has been through the broker.
                for message in nurse.receive(len(bed.push(sample))):
                    view.show(message)
