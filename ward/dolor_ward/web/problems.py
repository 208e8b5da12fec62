"""What is wrong with the ward as a whole. The banners and the health check both come from here."""

import math

from msgspec import Struct
from starlette.datastructures import State

from dolor_ward.clocks import Now
from dolor_ward.settings import MAX_BEDS
from dolor_ward.site.expiry import expiry_warning
from dolor_ward.storage.repair import replaced_files

NOTICES_EVERY_S = 60  # they take reading files


class Problem(Struct):
    name: str
    text: str
    is_grave: bool = True  # it sounds once, and fails the health check
    rings: bool = False  # until it is answered


class Problems:
    def __init__(self, parts: State) -> None:
        self._parts = parts
        self._notices: list[Problem] = []
        self._noticed_steady = -math.inf

    def at(self, now: Now) -> list[Problem]:
        """Hold the station's lock."""
        parts, station = self._parts, self._parts.station
        problems = []
        if station.evictions.contested:
            text = (
                "Another server uses this ward's certificate, and keeps breaking its link. "
                "Alarms may be late. Call support."
            )
            problems.append(Problem("name in use", text))
        if station.broker_fault:
            text = "NO LINK TO THE BEDS. No new alarm can arrive. Check patients in person."
            problems.append(Problem("broker", text, rings=parts.outages.link_rings(now)))
        elif not station.beds:
            text = "No bed has been heard yet. Nobody is being monitored here."
            problems.append(Problem("no beds", text))
        if station.database.is_damaged:
            text = (
                "History is damaged. Alarms still show. Ask support to restart the ward's server."
            )
            problems.append(Problem("damage", text))
        elif failure := station.recorder.failure:
            text = f"History is not being stored ({failure}). Alarms still show. Call support."
            problems.append(Problem("storage", text))
        if station.is_full:
            text = f"There are over {MAX_BEDS} beds, and the rest are not shown."
            problems.append(Problem("too many beds", text))
        problems += (Problem("outbound", *problem) for problem in parts.outbound.problems())
        if parts.backups.failure:
            text = "Tell the engineer: the ward's history is not being backed up."
            problems.append(Problem("backup", text, is_grave=False))
        if now.steady - self._noticed_steady >= NOTICES_EVERY_S:
            self._notices, self._noticed_steady = self._from_files(now), now.steady
        return problems + self._notices

    def _from_files(self, now: Now) -> list[Problem]:
        station, notices = self._parts.station, []
        statuses = (bed.status for bed in station.beds.values() if bed.status)
        ends = {status.bed: status.details.get("certificate_expires") for status in statuses}
        if warning := expiry_warning(station.config, ends, now.wall):
            notices.append(Problem("certificate", warning, is_grave=False))
        if old := replaced_files(station.database.path):
            text = (
                "History was repaired or restored, and may have gaps. "
                f"Tell the engineer: check it, then delete {old[0].name}."
            )
            notices.append(Problem("replaced", text, is_grave=False))
        return notices
