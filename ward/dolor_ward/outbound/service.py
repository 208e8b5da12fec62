"""Everything outbound, started and stopped as one. With nothing configured it does nothing."""

import logging
import sqlite3
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from dolor_ward.clocks import now
from dolor_ward.outages import Outages
from dolor_ward.outbound.courier import Courier, Destination
from dolor_ward.outbound.feed import FHIR, follow_history
from dolor_ward.outbound.heartbeat import Heartbeat
from dolor_ward.outbound.outbox import Backlog, SendQueue
from dolor_ward.outbound.pager import Pager
from dolor_ward.station import Station

log = logging.getLogger(__name__)

STEP_S = 0.1
TRIM_EVERY_S = 2.0
STALLED_AFTER_S = 10.0
STOP_WITHIN_S = 2.0  # what is in flight after that is sent again at the next start


class ReceiverReport(NamedTuple):
    id: str
    name: str
    fault: str | None
    delivered_at: float | None
    waiting: int = 0
    refused: int = 0
    dropped: int = 0


class Outbound:
    def __init__(self, station: Station, outages: Outages) -> None:
        """Raise InputError if a receiver's files cannot be used."""
        config = station.config
        self.is_on = any((config.notify, config.hl7, config.fhir, config.heartbeat))
        self.receiver_ids: dict[str, str] = {}  # of each tier's address
        self._station = station
        receivers = [*self._notifiers(), *self._hospital_systems()]
        self.outbox = SendQueue(station.database, {r.id: r.most_waiting for r in receivers})
        self._couriers = {receiver.id: Courier(receiver, self.outbox) for receiver in receivers}
        follow_history(station.database, bool(config.hl7), bool(config.fhir))
        self._pager = Pager(station, outages, self.outbox, self.receiver_ids, self._is_failing)
        self._heartbeat = config.heartbeat and Heartbeat(config.heartbeat, self._why_unreliable)
        self._backlogs: dict[str, Backlog] = {}
        self._overflowing: set[str] = set()
        self._stepped = self._trimmed = time.monotonic() - TRIM_EVERY_S
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="outbound", daemon=True)

    def _notifiers(self) -> list[Destination]:
        """Tiers with one address share a receiver, so that a storm is one summary there."""
        config, notifiers = self._station.config, list[Destination]()
        if not config.notify:
            return notifiers
        from dolor_ward.outbound.notifier import Notifier

        for number, tier in enumerate(config.notify, 1):
            if tier.url not in self.receiver_ids:
                name = tier.name or tier.nurse or f"Tier {number}"
                ward = config.ward.name, config.server.link
                notifiers.append(Notifier(tier.url, name, *ward, self._is_waiting))
                self.receiver_ids[tier.url] = notifiers[-1].id
        return notifiers

    def _hospital_systems(self) -> list[Destination]:
        config, systems = self._station.config, list[Destination]()
        if config.hl7:
            from dolor_ward.outbound.alarm_manager import AlarmManager

            systems.append(AlarmManager(config.hl7, self._station))
        if config.fhir:
            from dolor_ward.outbound.fhir_server import FhirServer

            systems.append(FhirServer(config.fhir, self._station.history))
        return systems

    def _is_waiting(self, key: str) -> bool:
        return self._pager.is_waiting(key)

    def _is_failing(self, receiver: str) -> bool:
        return self._couriers[receiver].fault is not None

    def __enter__(self) -> "Outbound":
        if self.is_on:
            self._step()  # first, or what was queued before a restart would look answered
            for worker in (self._thread, *self._couriers.values(), self._heartbeat):
                if worker:
                    worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.is_on:
            return
        self._stopping.set()
        for worker in (*self._couriers.values(), self._heartbeat):
            if worker:
                worker.stop()
        self._thread.join()
        deadline = time.monotonic() + STOP_WITHIN_S
        for courier in self._couriers.values():
            courier.join(max(deadline - time.monotonic(), 0))

    def _run(self) -> None:
        while not self._stopping.wait(STEP_S):
            try:
                self._step()
            except Exception:  # the page says so once this has gone on for a while
                log.exception("cannot queue messages")
                self._stopping.wait(1)

    def _step(self) -> None:
        moment = now()
        if self.receiver_ids:
            for receiver in self._pager.step(moment):
                self._couriers[receiver].wake()
        if moment.steady - self._trimmed >= TRIM_EVERY_S:
            self._trimmed = moment.steady
            with suppress(sqlite3.Error):  # the recorder reports a failing disk
                self._trim()
        self._stepped = moment.steady

    def _trim(self) -> None:
        self._backlogs, before = self.outbox.trim(), self._overflowing
        self._overflowing = {
            receiver
            for receiver, backlog in self._backlogs.items()
            if backlog.waiting >= self._couriers[receiver].receiver.most_waiting
        }
        for receiver in self._overflowing - before:
            log.error("%s: its queue is full", self._couriers[receiver].receiver.name)

    def _why_unreliable(self) -> str | None:
        """Return why this ward could not be relied on to tell anyone of an alarm."""
        if self._station.broker_fault:
            return "there is no link to the beds"
        if self._station.recorder.failure:
            return "history is not being stored"
        if any(urgent for _, urgent in self.problems()):
            return "alarms are not getting out"
        return None

    def reports(self) -> list[ReceiverReport]:
        reports = []
        for receiver, courier in self._couriers.items():
            backlog, fault = self._backlogs.get(receiver, Backlog()), courier.fault
            if not fault and backlog.refused:
                fault = courier.refusal or "it has refused some"
            if receiver in self._overflowing:
                fault = f"{fault or 'it is slow'}, and its queue is full: the oldest are dropped"
            name = courier.receiver.name
            reports.append(ReceiverReport(receiver, name, fault, courier.delivered_at, *backlog))
        if beat := self._heartbeat:
            fault = f"withheld, as {beat.withheld}" if beat.withheld else beat.failure
            reports.append(ReceiverReport(beat.id, beat.name, fault, beat.delivered_at))
        return reports

    def problems(self) -> list[tuple[str, bool]]:
        """Return a steady sentence for each, and whether someone may be missing an alarm."""
        problems = []
        if self.is_on and time.monotonic() - self._stepped > STALLED_AFTER_S:
            problems.append(("Alarms are not being passed on. Watch this screen.", True))
        failing = {report.id: report.name for report in self.reports() if report.fault}
        if failing.pop(FHIR, None):
            problems.append(("The hospital's record (FHIR) is not up to date.", False))
        if failing.pop(Heartbeat.id, None) and self._heartbeat and not self._heartbeat.withheld:
            problems.append(("The heartbeat is not reaching its watcher.", False))
        if failing:
            names = ", ".join(failing.values()) if len(failing) <= 3 else "several receivers"
            problems.append((f"Alarms are not reaching {names}. Watch this screen.", True))
        return problems

    def test(self, receiver: str) -> str:
        """Return what a test of this receiver has shown. Raise UndeliveredError or KeyError."""
        if self._heartbeat and receiver == self._heartbeat.id:
            return self._heartbeat.test()
        courier = self._couriers[receiver]
        outcome = courier.receiver.test()
        courier.wake()
        return outcome
