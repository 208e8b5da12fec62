"""The ward's end of MQTT: hears the beds, stores what they say, and only then confirms it."""

import logging
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from paho.mqtt.client import Client, MQTTMessage

from dolor.core.errors import InputError
from dolor.core.settings import BED_ID_PATTERN
from dolor.protocol import messages, topics
from dolor.protocol.connect import make_client
from dolor.protocol.messages import AlertMessage, AssessmentMessage, ReplyMessage, StatusMessage
from dolor_ward import trend
from dolor_ward.beds import MAX_SPAN_S, BedState, Now
from dolor_ward.database import Database
from dolor_ward.history import History
from dolor_ward.recorder import Recorder
from dolor_ward.rows import Alert, Entry, Row, Statement, Stay
from dolor_ward.settings import MAX_BEDS, WardConfig

log = logging.getLogger(__name__)

# Only alerts wait for us at the broker: an assessment that came late would pass for a fresh one.
_SUBTOPICS: dict[str, tuple[type[messages.Message], int]] = {
    topics.ALERT: (AlertMessage, 1),
    topics.STATUS: (StatusMessage, 0),
    topics.ASSESSMENT: (AssessmentMessage, 0),
    topics.REPLY: (ReplyMessage, 0),
}
MAX_OPEN_ALERTS = 500  # for one bed


def now() -> Now:
    return Now(time.time(), time.monotonic())


class Station:
    """Hold `lock` to read or change `beds`."""

    def __init__(self, config: WardConfig, database: Database) -> None:
        self.config = config
        self.database = database
        self.history = History(database)
        self.recorder = Recorder(database, config.ward.retention_days)
        self.lock = threading.RLock()
        self.beds: dict[str, BedState] = {}
        self.broker_fault: str | None = "not connected yet"
        self.is_full = False
        self.on_change: Callable[[str], object] = lambda bed: None  # must reach screens at once
        self._awaited: dict[tuple[str, str | None], Future[ReplyMessage]] = {}
        stays = {stay.bed: stay for stay in self.history.stays()}
        self._removed = {bed for bed, stay in stays.items() if stay.removed}
        for bed in config.beds or stays.keys() - self._removed:
            self.beds[bed] = self._restored(stays.get(bed, Stay(bed)))
        client_id = database.read("SELECT client_id FROM identity")[0][0]
        self._client = make_client(config.mqtt, client_id, persistent=True)
        self._client.on_connect = self._on_connect
        self._client.on_subscribe = self._on_subscribe
        self._client.on_connect_fail = lambda *_: self._set_broker_fault("cannot connect")
        self._client.on_disconnect = self._on_disconnect
        self._client.on_message = self._on_message

    def __enter__(self) -> "Station":
        self.recorder.start()
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()
        self.recorder.write(bed.span.saved() for bed in self.beds.values() if bed.span)
        self.recorder.close()

    def _restored(self, stay: Stay) -> BedState:
        moment, step_s = now(), trend.RECENT_STEP_S
        bed = BedState(stay, self.config.beds.get(stay.bed, stay.bed))
        bed.alerts = {alert.id: alert for alert in self.history.open_alerts(bed.id)}
        bed.last_care = self.history.last_care(stay)
        if (heard := self.history.last_heard(bed.id)) is not None:
            bed.heard_steady = moment.steady - max(moment.wall - heard, 0)
        end = (moment.wall // step_s + 1) * step_s
        start = end - step_s * trend.RECENT_STEPS
        spans = self.history.of_stay(stay).spans(bed.id, start - 2 * MAX_SPAN_S)
        bed.trend = trend.RecentTrend(
            trend.draw(spans, start, end, trend.RECENT_STEPS), moment.wall
        )
        return bed

    def _on_connect(self, client: Client, _: Any, __: Any, reason: Any, ___: Any) -> None:
        if reason.is_failure:
            self._set_broker_fault(f"refused: {reason}")
            return
        beds = self.config.beds or [topics.EVERY_BED]
        client.subscribe(
            [(topics.topic(bed, sub), qos) for sub, (_, qos) in _SUBTOPICS.items() for bed in beds]
        )

    def _on_subscribe(self, _: Client, __: Any, ___: int, reasons: Any, ____: Any) -> None:
        refused = any(reason.is_failure for reason in reasons)
        self._set_broker_fault("it refuses our subscriptions" if refused else None)

    def _on_disconnect(self, *_: Any) -> None:
        self._set_broker_fault(self.broker_fault or "connection lost")

    def _set_broker_fault(self, fault: str | None) -> None:
        if fault != self.broker_fault:
            level = logging.WARNING if fault else logging.INFO
            log.log(level, "%s: %s", self.config.mqtt.broker, fault or "connected")
        self.broker_fault = fault

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        self.hear(message.topic, bytes(message.payload), message.retain, now())

    def hear(self, topic: str, payload: bytes, retained: bool, moment: Now) -> None:
        bed_id, subtopic = topics.split(topic)
        if subtopic not in _SUBTOPICS or not payload or (retained and subtopic != topics.STATUS):
            return
        with self.lock:
            bed = self.beds.get(bed_id) or self._discovered(bed_id, retained)
            if bed is None:
                return
            try:
                message = messages.decode(payload, _SUBTOPICS[subtopic][0])
                if message.bed != bed_id:  # the broker vouches for the topic, not the payload
                    raise InputError(f"it speaks for {message.bed}")
                self._take(bed, message, retained, moment)
            except InputError as error:
                if not bed.is_garbled(moment):
                    log.warning("%s: ignored: %s", topic, error)
                bed.garbled_steady = moment.steady

    def _discovered(self, bed_id: str, retained: bool) -> BedState | None:
        if self.config.beds or not re.match(BED_ID_PATTERN, bed_id):
            return None
        if retained and bed_id in self._removed:  # its last will stays at the broker for ever
            return None
        self.is_full = len(self.beds) >= MAX_BEDS
        if self.is_full:
            return None
        bed = self.beds[bed_id] = BedState(Stay(bed_id), bed_id)
        self.recorder.write([bed.stay.saved()])
        return bed

    def _take(self, bed: BedState, message: messages.Message, retained: bool, moment: Now) -> None:
        if isinstance(message, AssessmentMessage):
            self.store(bed, bed.take_assessment(message, moment))
        elif isinstance(message, AlertMessage):
            self._recall(bed, [message])
            receipt = messages.Received(message.id, message.event, message.sequence)
            self.store(bed, bed.take_alert(message, moment), receipt)
        elif isinstance(message, StatusMessage):
            self._recall(bed, message.alarms)
            self.store(bed, bed.take_status(message, moment, retained))
        elif isinstance(message, ReplyMessage):
            self.store(bed, bed.take_reply(message, moment))
            awaited = self._awaited.pop((bed.id, message.request_id), None)
            if awaited and awaited.set_running_or_notify_cancel():
                awaited.set_result(message)

    def _recall(self, bed: BedState, alerts: Iterable[AlertMessage]) -> None:
        """Fetch closed alerts back, so that a repeat of an old event cannot open one again."""
        unknown = {message.id for message in alerts}.difference(bed.alerts)
        if unknown and len(unknown) + len(bed.alerts) > MAX_OPEN_ALERTS:
            raise InputError(f"more than {MAX_OPEN_ALERTS} open alerts")
        for alert_id in unknown:
            with suppress(sqlite3.Error):  # a broken disk must not keep an alarm off the page
                if stored := self.history.alert(bed.id, alert_id):
                    bed.alerts[alert_id] = stored

    def store(
        self, bed: BedState, rows: list[Row], receipt: messages.Received | None = None
    ) -> None:
        if not rows:
            return
        statements = [row.saved() for row in rows]
        if not any(isinstance(row, Alert | Entry | Stay) for row in rows):
            self.recorder.write(statements)
            return
        alerts = {row.id: row.saved() for row in rows if isinstance(row, Alert)}
        self.recorder.write(statements, partial(self._stored, bed, alerts, receipt))
        self.on_change(bed.id)

    def _stored(
        self, bed: BedState, alerts: dict[str, Statement], receipt: messages.Received | None
    ) -> None:
        with self.lock:
            bed.revision += 1
            for alert_id, statement in alerts.items():
                bed.drop_if_closed(alert_id, statement)
        if receipt:
            self._publish(bed, receipt)
        self.on_change(bed.id)

    def _publish(self, bed: BedState, command: Struct) -> bool:
        """Nothing is kept for later: beds repeat their alerts, and a nurse is told at once."""
        if not self._client.is_connected():
            return False
        self._client.publish(topics.topic(bed.id, topics.COMMAND), messages.encode(command), 1)
        return True

    def send(self, bed: BedState, command: messages.NurseCommand) -> Future[ReplyMessage] | None:
        """Return the bed's reply to come, or None with no broker. Cancel it to stop waiting."""
        key = bed.id, command.request_id
        awaited = self._awaited[key] = Future()
        awaited.add_done_callback(lambda _: self._awaited.pop(key, None))
        if self._publish(bed, command):
            return awaited
        awaited.cancel()
        return None

    def catch_up(self, beds: Iterable[BedState]) -> None:
        """Store the minute in progress, so that what is read next reaches the present."""
        stored = threading.Event()
        with self.lock:
            self.recorder.write((bed.span.saved() for bed in beds if bed.span), stored.set)
        if not self.recorder.failure:
            stored.wait(1)

    def remove(self, bed: BedState) -> None:
        """Take a bed off the page until it next speaks. Its history stays for the retention."""
        with self.lock:
            self.beds.pop(bed.id, None)
            self._removed.add(bed.id)
            self.is_full = False
            last_span = [bed.span.saved()] if bed.span else []
            self.recorder.write([*last_span, replace(bed.stay, removed=True).saved()])
