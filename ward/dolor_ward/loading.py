"""A bed as the ward last knew it."""

import sqlite3
from contextlib import suppress

from dolor_ward import trend
from dolor_ward.beds import MAX_SPAN_S, BedState
from dolor_ward.clocks import BedClock, Now
from dolor_ward.history import History
from dolor_ward.rows import BedOrder, BedRow, DeviceStay, Stay
from dolor_ward.settings import WardConfig
from dolor_ward.stays import Stays


def load_bed(row: BedRow, history: History, config: WardConfig, now: Now) -> BedState:
    name = row.bed
    kept = history.of_bed(Stay, name), history.of_bed(DeviceStay, name)
    stays = Stays(row, now, *kept, history.of_bed(BedOrder, name))
    clock = BedClock(name, history.last_clock(name))
    bed = BedState(name, config.beds.get(name, name), config.ward, stays, clock)
    history = history.of_stay(bed.stay.id)
    for alert in history.open_alerts(name) + history.unplaced_alerts(name):
        bed.alarms.recall(alert, history.events_of(alert))
    load_chart(bed, history)
    with suppress(sqlite3.Error):  # a damaged trend must not keep alarms off the page
        if (heard := history.last_heard(name)) is not None:
            bed.heard_steady = now.at_wall(heard).steady
        end = (now.wall // trend.RECENT_STEP_S + 1) * trend.RECENT_STEP_S
        start = end - trend.RECENT_STEP_S * trend.RECENT_STEPS
        spans = history.spans(name, start - 2 * MAX_SPAN_S, end)
        bed.trend = trend.RecentTrend(trend.draw(spans, start, end, trend.RECENT_STEPS), now.wall)
    return bed


def load_chart(bed: BedState, history: History) -> None:
    entries = history.of_stay(bed.stay.id).unstruck_entries(bed.id)
    bed.chart.add(*(entry for entry in entries if entry.kind != "command"))
    if answered := history.last_answered(bed.stay):
        bed.chart.note_answer(answered)
