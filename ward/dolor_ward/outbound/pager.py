"""Looks over the beds ten times a second, and queues a notice for each tier that is due.

It works from what is unanswered, not from events, so a kill at any point loses nothing: the next
start finds the same alarms waiting.
"""

import math
import sqlite3
from collections.abc import Callable
from contextlib import suppress

import msgspec

from dolor_ward.clocks import Now
from dolor_ward.outages import Outages
from dolor_ward.outbound import calls as calling
from dolor_ward.outbound.calls import LOST_BROKER, Call
from dolor_ward.outbound.outbox import ALARM, ENTRY, Item, SendQueue
from dolor_ward.outbound.rota import nurses_by_bed
from dolor_ward.outbound.settings import Tier
from dolor_ward.rows import Statement
from dolor_ward.station import Station

RECHECK_S = 0.5  # a new call is looked at at once


class Pager:
    def __init__(
        self,
        station: Station,
        outages: Outages,
        outbox: SendQueue,
        receivers: dict[str, str],
        is_failing: Callable[[str], bool],
    ) -> None:
        """`receivers` gives the id of each tier's address."""
        self._station = station
        self._outages = outages
        self._outbox = outbox
        self._receivers = receivers
        self._is_failing = is_failing
        self._open: set[str] = set()  # calls that are not over, though some may be on hold
        self._first_seen: dict[str, float] = {}
        self._notified: dict[str, set[tuple[str, float]]] = {}
        self._linked: float | None = None  # when the broker was last there
        self._checked = -math.inf
        with suppress(sqlite3.Error):
            for key, receiver, after_s in station.database.read("SELECT * FROM notified"):
                self._notified.setdefault(key, set()).add((receiver, after_s))

    def is_waiting(self, key: str) -> bool:
        return key in self._open

    def step(self, now: Now) -> set[str]:
        """Return the receivers for which something was queued."""
        with self._station.lock:
            calls, self._open = self._look(now)
        if now.steady - self._checked >= RECHECK_S:
            self._checked = now.steady
        else:
            calls = [call for call in calls if call.key not in self._first_seen]
        statements: list[Statement] = []
        for key in self._first_seen.keys() - self._open:
            del self._first_seen[key]
        for key in self._notified.keys() - self._open:
            del self._notified[key]
            statements.append(("DELETE FROM notified WHERE call = ?", (key,)))
        items = self._notices(calls, now, statements) if calls else []
        if statements:
            self._outbox.put(items, statements)
        return {item.receiver for item in items}

    def _look(self, now: Now) -> tuple[list[Call], set[str]]:
        """Return the calls to make, and the keys of all that are not over."""
        station, settings = self._station, self._station.config.ward
        if not station.broker_fault or self._linked is None:
            self._linked = now.steady
        calls, held = [], set()
        if station.broker_fault:
            held.add(LOST_BROKER)
            lost_s = now.steady - self._linked
            if lost_s > settings.silent_after_s and self._outages.link_rings(now):
                calls.append(calling.lost_broker_call(settings.name, now.wall))
        for bed in station.beds.values():
            outage = self._outages.of(bed, now)
            if bed.is_silent(now) and not (outage and outage.answered_by):
                held.add(calling.dead_bed_key(bed))
            # A bed that says "offline" may only be restarting, so it too is given its time.
            unheard_s = now.steady - (bed.heard_steady or -math.inf)
            if outage and outage.rings and unheard_s > settings.silent_after_s:
                calls.append(calling.dead_bed_call(bed, now.wall))
            for alert in bed.alerts.values():
                # A pause is a nurse on their way, but a dead device would never end it.
                if alert.waiting and alert.paused and not outage:
                    held.add(calling.alarm_key(alert))
                elif alert.waiting:
                    calls.append(calling.alarm_call(bed, alert))
        return calls, held.union(call.key for call in calls)

    def _notices(self, calls: list[Call], now: Now, statements: list[Statement]) -> list[Item]:
        tiers, nurses, items = self._station.config.notify, self._nurses(now), []
        for call in calls:
            # By either clock, so that setting the wall clock back cannot delay a tier.
            seen_s = now.steady - self._first_seen.setdefault(call.key, now.steady)
            waited_s = max(now.wall - call.since, seen_s)
            told = self._notified.setdefault(call.key, set())
            own = nurses.get(call.bed, set()) if call.bed else set().union(*nurses.values())
            for tier in calling.due_tiers(tiers, call, waited_s, own, self._fails):
                if (turn := (self._receivers[tier.url], tier.after_s)) not in told:
                    told.add(turn)
                    statements.append(
                        ("INSERT OR IGNORE INTO notified VALUES (?, ?, ?)", (call.key, *turn))
                    )
                    body = msgspec.json.encode(
                        msgspec.structs.replace(call, since=now.wall - waited_s)
                    )
                    rank = ALARM if call.kind == "pain" else ENTRY
                    items.append(Item(turn[0], rank, "notice", call.bed, call.key, turn[1], body))
        return items

    def _fails(self, tier: Tier) -> bool:
        return self._is_failing(self._receivers[tier.url])

    def _nurses(self, now: Now) -> dict[str, set[str]]:
        if any(tier.nurse for tier in self._station.config.notify):
            with suppress(sqlite3.Error):
                taken = nurses_by_bed(self._station.database, now.wall)
                return {bed: {name.lower() for name in names} for bed, names in taken.items()}
        return {}
