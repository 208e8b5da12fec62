"""Server-sent events: each page is sent what has changed since it was last told."""

import asyncio
import logging
import math
import sqlite3
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import suppress
from typing import Any

import msgspec
from starlette.datastructures import State

from dolor_ward.beds import BedState
from dolor_ward.clocks import Now, now
from dolor_ward.tiles import Tile, failed_tile, tile_of
from dolor_ward.web.problems import Problem, Problems
from dolor_ward.words import clock

log = logging.getLogger(__name__)

REFRESH_S = 1.0
MIN_INTERVAL_S = 0.05  # so that a burst of alerts goes out as one update
MAX_CALLING = 12  # beds named in the strip, which is one line
_FIELDS = tuple(name for name in Tile.__struct_fields__ if name != "sounds")
_SUMMARY_WORDS = {"watch": "To assess", "silent": "Not monitored", "unsure": "Not assessed"}


class Live:
    def __init__(self, parts: State) -> None:
        self.tiles: dict[str, Tile] = {}
        self.problems: list[Problem] = []
        self.validation = ""
        self.drawn_steady = -math.inf
        self.screens = 0
        self.is_closing = False
        self._station, self._outages = parts.station, parts.outages
        self._problems = Problems(parts)
        self._ward: dict[str, Any] = {}
        self._changed: set[str] = set()
        self._failed: set[str] = set()
        self._wake = asyncio.Event()
        self._updated = asyncio.Event()

    async def run(self) -> None:
        """Redraw a bed as soon as its alarms change, and every bed once a second."""
        loop = asyncio.get_running_loop()

        def note(bed: str) -> None:
            self._changed.add(bed)
            self._wake.set()

        self._station.on_change = lambda bed: loop.call_soon_threadsafe(note, bed)
        refreshed = -REFRESH_S
        try:
            while True:
                self._wake.clear()
                if everything := time.monotonic() - refreshed >= REFRESH_S:
                    refreshed = time.monotonic()
                try:
                    self._redraw(everything)
                except Exception:  # pages hear nothing and so say "not live"; try again
                    log.exception("cannot draw the beds")
                await asyncio.sleep(MIN_INTERVAL_S)
                with suppress(asyncio.TimeoutError):
                    left_s = refreshed + REFRESH_S - time.monotonic()
                    await asyncio.wait_for(self._wake.wait(), left_s)
        finally:
            self._station.on_change = lambda bed: None

    def _redraw(self, everything: bool) -> None:
        station, changed, self._changed = self._station, self._changed, set()
        with station.lock:
            moment = now()
            self._outages.follow_link(moment)
            self.tiles = {
                bed.id: self._tile(bed, moment)
                if everything or bed.id in changed or bed.id not in self.tiles
                else self.tiles[bed.id]
                for bed in station.beds.values()
            }
            self.problems = self._problems.at(moment)
            self.validation = _validation(station.beds.values())
        sounds = {key: sound for tile in self.tiles.values() for key, sound in tile.sounds.items()}
        sounds |= {p.text: ("technical", p.rings) for p in self.problems if p.is_grave}
        ringing = sorted((tile.rank, bed) for bed, tile in self.tiles.items() if tile.alarms)
        calling = ((bed, self.tiles[bed]) for _, bed in ringing[:MAX_CALLING])
        self._ward = {
            "summary": self._summary(),
            "clock": clock(moment.wall),
            "validation": self.validation,
            "problems": self.problems,
            "sounds": {key: {"kind": kind, "repeats": on} for key, (kind, on) in sounds.items()},
            "ringing": len(ringing),
            "calling": [
                {"bed": bed, "name": tile.name, "tone": tile.place, "headline": tile.headline}
                for bed, tile in calling
            ],
        }
        self.drawn_steady = moment.steady
        updated, self._updated = self._updated, asyncio.Event()
        updated.set()

    def _tile(self, bed: BedState, moment: Now) -> Tile:
        try:
            return tile_of(bed, moment, self._outages.of(bed, moment))
        except Exception:
            if bed.id not in self._failed:
                log.exception("cannot draw %s", bed.id)
            self._failed.add(bed.id)
            return failed_tile(bed)

    def _summary(self) -> list[tuple[str, str]]:
        """Count by place, which a passing grimace does not change. The strip counts alarms."""
        counts = Counter(
            "silent" if tile.tone in ("silent", "off") else tile.place
            for tile in self.tiles.values()
        )
        parts = [(place, f"{words}: {counts[place]}") for place, words in _SUMMARY_WORDS.items()]
        return [("", f"Beds: {len(self.tiles)}"), *(part for part in parts if counts[part[0]])]

    async def events(
        self, only: str | None, is_signed_in: Callable[[], bool]
    ) -> AsyncIterator[str]:
        """A slow page skips to the present, so nothing queues for it."""
        sent: dict[str, Tile] = {}
        told: dict[str, Any] = {}
        checked = time.monotonic()
        if not self._ward:
            await self._updated.wait()
        self.screens += 1
        try:
            while not self.is_closing:
                if time.monotonic() - checked > REFRESH_S:
                    with suppress(sqlite3.Error):  # a failing disk must not blank the screens
                        if not is_signed_in():
                            return
                    checked = time.monotonic()
                updated = self._updated
                tiles = {bed: tile for bed, tile in self.tiles.items() if only in (None, bed)}
                changes = {b: new for b in tiles if (new := _changes(sent.get(b), tiles[b]))}
                gone = list(sent.keys() - tiles.keys())
                ward = {key: value for key, value in self._ward.items() if value != told.get(key)}
                update = {"first": not told, "tiles": changes, "gone": gone, "ward": ward}
                sent, told = tiles, self._ward
                yield msgspec.json.encode(update).decode()
                await updated.wait()
        finally:
            self.screens -= 1


def _validation(beds: Collection[BedState]) -> str:
    """Said once on a screen: on every tile it would soon be read on none."""
    validated = sum(bool(bed.assessment and bed.assessment.study) for bed in beds)
    if not validated:
        return "Not validated on patients."
    others = len(beds) - validated
    return f"Not validated on patients at {others} of {len(beds)} beds." if others else ""


def _changes(old: Tile | None, new: Tile) -> dict[str, Any]:
    if old is new or old == new:
        return {}
    fields = ((name, getattr(new, name)) for name in _FIELDS)
    return {name: value for name, value in fields if old is None or value != getattr(old, name)}
