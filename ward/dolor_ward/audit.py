"""How the monitor and the ward have done: alarms, answers and time not assessed."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from dolor.core.records import BaselineStatus, State
from dolor_ward.database import Database
from dolor_ward.trend import is_assessed

DAY_S = 86400
_TIME = """
    SELECT bed, model, simulated, silent, sum(seconds), state, can_alert, baseline FROM day_totals
    WHERE day >= ? GROUP BY bed, model, state, can_alert, baseline, silent, simulated
"""
# An alarm from the first release names no model, but the trend beside it does.
_ALARMS = """
    SELECT bed, id, kind, first_answered - raised, CASE model WHEN '' THEN coalesce((
        SELECT model FROM spans WHERE spans.bed = alerts.bed AND start <= raised
        ORDER BY start DESC LIMIT 1
    ), '') ELSE model END FROM alerts WHERE raised >= ?
"""
_VERDICTS = """
    SELECT bed, alert, kind FROM entries
    WHERE kind IN ('false', 'pain') AND struck IS NULL ORDER BY rowid
"""


class _Facts(NamedTuple):
    state: State
    can_alert: bool
    baseline: BaselineStatus


@dataclass(slots=True)
class AuditRow:
    watched_s: float = 0.0  # with the monitor heard, and not in a silent study
    unassessed_s: float = 0.0  # of that
    study_s: float = 0.0
    unheard_s: float = 0.0
    pain_alarms: int = 0
    technical_alarms: int = 0
    marked_false: int = 0
    marked_pain: int = 0
    answers_s: list[float] = field(default_factory=list)  # to pain alarms

    @property
    def bed_days(self) -> float:
        return self.watched_s / DAY_S

    def answered_within_s(self, share: float) -> float | None:
        """The wait that this share of the answers did not exceed."""
        self.answers_s.sort()
        return (
            self.answers_s[math.ceil(share * len(self.answers_s)) - 1] if self.answers_s else None
        )


@dataclass(slots=True)
class Audit:
    start: float
    ward: AuditRow = field(default_factory=AuditRow)
    beds: dict[str, AuditRow] = field(default_factory=lambda: defaultdict(AuditRow))
    models: dict[str, AuditRow] = field(default_factory=lambda: defaultdict(AuditRow))
    simulated: bool = False

    def rows_of(self, bed: str, model: str) -> tuple[AuditRow, ...]:
        return self.ward, self.beds[bed], self.models[model]


def audit_of(database: Database, now: float, days: int) -> Audit:
    """Cover today so far and the `days` before it, by UTC, as the stored totals are."""
    first_day = int(now // DAY_S) - days
    audit = Audit(first_day * DAY_S)
    for bed, model, simulated, silent, seconds, *facts in database.read(_TIME, first_day):
        audit.simulated |= bool(simulated)
        for row in audit.rows_of(bed, model):
            row.study_s += seconds if silent else 0
            row.watched_s += 0 if silent else seconds
            row.unassessed_s += 0 if silent or is_assessed(_Facts(*facts)) else seconds
    verdicts = {(bed, alert): kind for bed, alert, kind in database.read(_VERDICTS)}
    for bed, alert, kind, answer_s, model in database.read(_ALARMS, audit.start):
        verdict = verdicts.get((bed, alert))
        for row in audit.rows_of(bed, model):
            if kind != "pain":
                row.technical_alarms += 1
                continue
            row.pain_alarms += 1
            row.marked_false += verdict == "false"
            row.marked_pain += verdict == "pain"
            if answer_s is not None:
                row.answers_s.append(answer_s)
    first_heard = "SELECT bed, (SELECT min(start) FROM spans WHERE bed = beds.bed) FROM beds"
    for bed, since in database.read(f"{first_heard} WHERE NOT removed"):
        if since is not None:
            row = audit.beds[bed]
            row.unheard_s = max(now - max(since, audit.start) - row.watched_s - row.study_s, 0)
            audit.ward.unheard_s += row.unheard_s
    return audit
