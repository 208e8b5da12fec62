"""The hospital's alarm manager as a receiver: a PCD-04 report for each event, in order."""

import time
from itertools import takewhile

from dolor.protocol.connect import tls_context
from dolor_ward.outbound import pcd04
from dolor_ward.outbound.feed import HL7, MOST_WAITING, row_of
from dolor_ward.outbound.mllp import MllpClient
from dolor_ward.outbound.outbox import Item
from dolor_ward.outbound.settings import Hl7Settings
from dolor_ward.rows import Event
from dolor_ward.station import Station


class AlarmManager:
    id, name = HL7, "the alarm manager (HL7)"
    most_waiting, most_at_once = MOST_WAITING, 1

    def __init__(self, settings: Hl7Settings, station: Station) -> None:
        self._settings = settings
        self._history, self._config = station.history, station.config
        files = settings.ca_file, settings.cert_file, settings.key_file
        tls = tls_context(*files) if settings.tls else None
        self._client = MllpClient(settings.host, settings.port, tls)

    def choose(self, items: list[Item]) -> list[Item]:
        return items

    def send(self, items: list[Item]) -> bool:
        event = row_of(self._history, items[0])
        if not isinstance(event, Event):
            return False
        stay = self._history.stay(event.bed, event.stay)
        # Until its time is known it could be the next patient's, and a report cannot be recalled.
        number = stay.hospital_number if stay and not (event.unplaced and stay.ended) else ""
        names = self._config.ward.name, self._config.beds.get(event.bed, event.bed)
        is_over = self._follows_the_end(event)
        message = pcd04.report(event, number, *names, self._settings, time.time(), is_over)
        self._client.send(message, pcd04.control_id(event))
        return True

    def _follows_the_end(self, event: Event) -> bool:
        """A bed's late news of an alarm that a discharge has closed must not open it again."""
        clauses = "WHERE bed = ? AND id = ? ORDER BY rowid"
        stored = self._history.select(Event, clauses, event.bed, event.id)
        before = takewhile(lambda e: (e.sequence, e.event) != (event.sequence, event.event), stored)
        return any(earlier.event == "cleared" for earlier in before)

    def test(self) -> str:
        self._client.connect().close()
        return "it takes connections. No report was sent, as that would ring there"

    def close(self) -> None:
        self._client.close()
