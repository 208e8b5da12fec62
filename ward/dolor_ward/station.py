"""The ward's end of MQTT: hears the beds, stores what they say, and only then confirms it."""

import logging
import re
import sqlite3
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from msgspec import Struct
from paho.mqtt.client import Client, MQTTMessage

from dolor.core.errors import InputError
from dolor.core.settings import BED_ID_PATTERN
from dolor.protocol import messages, topics
from dolor.protocol.connect import NAME_IN_USE, Evictions, make_client
from dolor.protocol.messages import AlertMessage, AssessmentMessage, ReplyMessage, StatusMessage
from dolor_ward.beds import MAX_JITTER_S, BedState
from dolor_ward.clocks import Now, now
from dolor_ward.database import Database
from dolor_ward.history import History
from dolor_ward.loading import load_bed, load_chart
from dolor_ward.recorder import Recorder
from dolor_ward.rows import (
    MAX_TEXT_CHARACTERS,
    Alert,
    BedRow,
    ClockRow,
    Entry,
    StoredRow,
    TrendSpan,
)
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


class Station:
    """Hold `lock` to read or change `beds`."""

    def __init__(self, config: WardConfig, database: Database, moment: Now | None = None) -> None:
        self.config = config
        self.database = database
        self.history = History(database)
        self.recorder = Recorder(database, config.ward.retention_days, self._store_last_spans)
        self.lock = threading.RLock()
        self.revised = threading.Condition(self.lock)  # when a bed's revision rises
        self.beds: dict[str, BedState] = {}
        self.broker_fault: str | None = "not connected yet"
        self.is_full = False
        self.evictions = Evictions()
        self.on_change: Callable[[str], object] = lambda bed: None  # must reach screens at once
        self._awaited: dict[tuple[str, str | None], Future[ReplyMessage]] = {}
        self._swept_steady = 0.0
        rows = {row.bed: row for row in self.history.beds()}
        self._removed = {bed for bed, row in rows.items() if row.removed}
        for bed in config.beds or rows.keys() - self._removed:
            self.beds[bed] = load_bed(
                rows.get(bed, BedRow(bed)), self.history, config, moment or now()
            )
        client_id = database.read("SELECT client_id FROM identity")[0][0]
        self._client = make_client(config.mqtt, client_id, persistent=True)
        self._client.on_connect = self._on_connect
        self._client.on_subscribe = self._on_subscribe
        self._client.on_connect_fail = self._on_connect_fail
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

    def _on_connect(self, client: Client, _: Any, __: Any, reason: Any, ___: Any) -> None:
        if reason.is_failure:
            self._set_broker_fault(f"refused: {reason}")
            return
        self.evictions.connected()
        beds = self.config.beds or [topics.EVERY_BED]
        client.subscribe(
            [(topics.topic(bed, sub), qos) for sub, (_, qos) in _SUBTOPICS.items() for bed in beds]
        )

    def _on_subscribe(self, _: Client, __: Any, ___: int, reasons: Any, ____: Any) -> None:
        refused = any(reason.is_failure for reason in reasons)
        self._set_broker_fault("it refuses our subscriptions" if refused else None)

    def _on_connect_fail(self, *_: Any) -> None:
        self.evictions.ended()
        self._set_broker_fault("cannot connect")

    def _on_disconnect(self, *_: Any) -> None:
        self.evictions.ended()
        lost = self.broker_fault or "connection lost"
        self._set_broker_fault(NAME_IN_USE if self.evictions.contested else lost)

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
            bed = self.beds.get(bed_id) or self._discovered(bed_id, retained, moment)
            if bed is None:
                return
            try:
                message = messages.decode(payload, _SUBTOPICS[subtopic][0])
                if message.bed != bed_id:  # the broker vouches for the topic, not the payload
                    raise InputError(f"it speaks for {message.bed}")
                if len(message.stay) > MAX_TEXT_CHARACTERS:
                    raise InputError("its stay is no id")
                self._take(bed, message, retained, moment)
            except InputError as error:
                if not bed.is_garbled(moment):
                    log.warning("%s: ignored: %s", topic, error)
                bed.garbled_steady = moment.steady

    def _discovered(self, bed_id: str, retained: bool, moment: Now) -> BedState | None:
        if self.config.beds or not re.match(BED_ID_PATTERN, bed_id):
            return None
        if retained and bed_id in self._removed:  # its last will stays at the broker for ever
            return None
        self.is_full = len(self.beds) >= MAX_BEDS
        if self.is_full:
            return None
        bed = BedState(bed_id, bed_id, self.config.ward)
        if bed_id in self._removed:
            self._removed.remove(bed_id)
            with suppress(sqlite3.Error):
                for row in self.history.of_bed(BedRow, bed_id):
                    bed = load_bed(row, self.history, self.config, moment)
        self.beds[bed_id], bed.stays.row.removed = bed, False
        self.recorder.write([bed.stays.row.saved()])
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
            stay = bed.stay
            self.store(bed, bed.take_status(message, moment, retained))
            if bed.stay is not stay and bed.is_contested(moment):  # taken back
                with suppress(sqlite3.Error):
                    load_chart(bed, self.history)
            if not retained:
                self.send_order(bed, moment)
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
                    bed.alarms.recall(stored, self.history.events_of(stored))

    def store(
        self, bed: BedState, rows: list[StoredRow], receipt: messages.Received | None = None
    ) -> threading.Event | None:
        """Queue the rows as one transaction. Any but the trend's give an event, set once stored."""
        statements = [row.saved() for row in rows]
        if all(isinstance(row, TrendSpan | ClockRow) for row in rows):
            if statements:
                self.recorder.write(statements)
            return None
        stored = threading.Event()
        alerts = {row.id: row.saved() for row in rows if isinstance(row, Alert)}
        entries = {row.key: row for row in rows if isinstance(row, Entry)}
        bed.unstored |= entries

        def confirm() -> None:
            with self.lock:
                bed.revision += 1
                for alert_id, statement in alerts.items():
                    bed.alarms.drop_if_closed(alert_id, statement)
                for key in entries:
                    bed.unstored.pop(key, None)
                self.revised.notify_all()
            if receipt:
                self._publish(bed, receipt)
            stored.set()
            self.on_change(bed.id)

        self.recorder.write(statements, confirm)
        self.on_change(bed.id)
        return stored

    def send_order(self, bed: BedState, moment: Now) -> None:
        """Each live status brings this again, until one shows that the bed has obeyed."""
        if command := bed.next_order(moment):
            self._publish(bed, command)

    def _store_last_spans(self) -> None:
        """Store the last minute of each bed that has fallen silent."""
        moment = now()
        if moment.steady - self._swept_steady < MAX_JITTER_S:
            return
        with self.lock:
            self._swept_steady = moment.steady
            for bed in self.beds.values():
                if bed.span and bed.is_silent(moment, MAX_JITTER_S):
                    self.recorder.write([bed.span.saved()])
                    bed.span = None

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
            bed.stays.row.removed = True
            self.recorder.write([*last_span, bed.stays.row.saved()])
