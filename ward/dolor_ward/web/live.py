"""Server-sent events: each page is sent what has changed since it was last told."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

import msgspec

from dolor_ward.settings import MAX_BEDS
from dolor_ward.station import Station, now
from dolor_ward.tiles import TONES, Tile, tile_of
from dolor_ward.words import clock

REFRESH_S = 1.0
MIN_INTERVAL_S = 0.05  # so that a burst of alerts goes out as one update
_FIELDS = tuple(name for name in Tile.__struct_fields__ if name != "sounds")
_SUMMARY_WORDS = {
    "medium": "Pain alarm, overdue",
    "low": "Pain alarm",
    "silent": "Not monitored",
    "technical": "Technical",
    "watch": "To assess",
    "unsure": "Not assessed",
}


class Live:
    def __init__(self, station: Station) -> None:
        self._station = station
        self._tiles: dict[str, Tile] = {}
        self._ward: dict[str, Any] = {}
        self._changed: set[str] = set()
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
                    logging.getLogger(__name__).exception("cannot draw the beds")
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
            self._tiles = {
                bed.id: tile_of(bed, moment, station.config.ward)
                if everything or bed.id in changed or bed.id not in self._tiles
                else self._tiles[bed.id]
                for bed in station.beds.values()
            }
        problems = self._problems()
        sounds = {key: sound for tile in self._tiles.values() for key, sound in tile.sounds.items()}
        sounds |= dict.fromkeys(problems, ("technical", False))
        alarming = [(bed, tile) for bed, tile in self._tiles.items() if tile.alarms]
        self._ward = {
            "summary": self._summary(),
            "clock": clock(moment.wall),
            "problems": problems,
            "sounds": {key: {"kind": kind, "repeats": on} for key, (kind, on) in sounds.items()},
            "alarming": [
                {"bed": bed, "name": tile.name, "tone": tile.tone, "headline": tile.headline}
                for bed, tile in sorted(alarming, key=lambda pair: pair[1].rank)
            ],
        }
        updated, self._updated = self._updated, asyncio.Event()
        updated.set()

    def _summary(self) -> list[tuple[str, str]]:
        """Count by place in the order, which a passing grimace does not change."""
        counts = Counter(TONES[tile.rank[0]] for tile in self._tiles.values())
        parts = [(tone, f"{words}: {counts[tone]}") for tone, words in _SUMMARY_WORDS.items()]
        return [("", f"Beds: {len(self._tiles)}"), *(part for part in parts if counts[part[0]])]

    def _problems(self) -> list[str]:
        station, problems = self._station, []
        if station.broker_fault:
            problems.append(
                "NO LINK TO THE BEDS. No new alarm can arrive. Check patients in person."
            )
        elif not self._tiles:
            problems.append("No bed has been heard yet. Nobody is being monitored here.")
        if station.recorder.failure:
            problems.append(
                f"History is not being stored ({station.recorder.failure}). Alarms still show."
            )
        if station.is_full:
            problems.append(f"There are over {MAX_BEDS} beds, and the rest are not shown.")
        return problems

    async def events(
        self, only: str | None, is_signed_in: Callable[[], bool]
    ) -> AsyncIterator[str]:
        """A slow page skips to the present, so nothing queues for it."""
        sent: dict[str, Tile] = {}
        told: dict[str, Any] = {}
        checked = time.monotonic()
        if not self._ward:
            await self._updated.wait()
        while True:
            if time.monotonic() - checked > REFRESH_S:
                if not is_signed_in():
                    return
                checked = time.monotonic()
            updated = self._updated
            tiles = {bed: tile for bed, tile in self._tiles.items() if only in (None, bed)}
            changes = {bed: new for bed in tiles if (new := _changes(sent.get(bed), tiles[bed]))}
            gone = list(sent.keys() - tiles.keys())
            ward = {key: value for key, value in self._ward.items() if value != told.get(key)}
            update = {"first": not told, "tiles": changes, "gone": gone, "ward": ward}
            sent, told = tiles, self._ward
            yield msgspec.json.encode(update).decode()
            await updated.wait()


def _changes(old: Tile | None, new: Tile) -> dict[str, Any]:
    if old is new or old == new:
        return {}
    fields = ((name, getattr(new, name)) for name in _FIELDS)
    return {name: value for name, value in fields if old is None or value != getattr(old, name)}
