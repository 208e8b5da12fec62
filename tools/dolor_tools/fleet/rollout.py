"""A rollout as a state machine: the beds' reports in, orders out.

It stores nothing. Each bed's report says how far that bed has come, so running it again resumes it.
"""

import hashlib
import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from dolor.core.bundle.signing import digest_of, key_id
from dolor.core.bundle.trailer import read_trailer
from dolor.protocol.models import Candidate, ShadowFigures
from dolor.protocol.orders import (
    CHUNK_BYTES,
    Chunk,
    Discard,
    Offer,
    Order,
    Promote,
    Report,
    RollBack,
)
from dolor.protocol.verdict import concern_about, describe, summed
from dolor_tools.fleet.beds import BedView

CANARY_SHARE = 0.1
REPEAT_AFTER_S = 3.0
WITHDRAW_WITHIN_S = 330.0  # longer than a bed's self-test may take
Stage = Literal["waiting", "offline", "sending", "shadow", "held", "done", "failed", "withdrawn"]


@dataclass(frozen=True, slots=True)
class Plan:
    beds: Sequence[str]
    canaries: Sequence[str] = ()  # if empty, they are chosen among the beds that are online
    watch_s: float = 600
    max_failures: int = 0  # outside the canaries
    allow_older: bool = False
    accept_change: bool = False
    skip_shadow: bool = False
    rollback: bool = False
    hold: bool = False  # run it in shadow on every bed, and promote it on none


class Rollout:
    def __init__(self, content: bytes, plan: Plan) -> None:
        self.progress: dict[str, tuple[Stage, str]] = dict.fromkeys(plan.beds, ("waiting", ""))
        self.canaries = list(plan.canaries)
        self.stopped: str | None = None
        self.runs: dict[str, ShadowFigures] = {}  # the last that was heard of each bed's shadow run
        self.finished = False
        self._content, self._plan = content, plan
        self._digest, self._sha256 = digest_of(content), hashlib.sha256(content).hexdigest()
        trailer = read_trailer(content)
        self._key = trailer and key_id(trailer.public_key)
        self._attempt = secrets.token_hex(8)
        self._took_it: set[str] = set()
        self._canary_runs: dict[str, ShadowFigures] = {}
        self._sent: dict[str, tuple[Order, float]] = {}
        self._canaries_done_at_s: float | None = None
        self._stopped_at_s = math.inf
        self._open_to_all = False

    def step(self, views: Mapping[str, BedView], now_s: float) -> list[tuple[str, Order]]:
        """Return the orders that are due. One is repeated until the bed's report has moved on."""
        beds = {bed: views.get(bed, BedView()) for bed in self._plan.beds}
        reports = {bed: view.report for bed, view in beds.items() if view.online and view.report}
        if self._plan.rollback:
            wanted = self._going_back(beds, reports)
        elif self._plan.hold:
            wanted = self._holding(beds, reports)
        else:
            self.canaries = self.canaries or self._chosen_canaries(beds, reports)
            for bed, view in beds.items():
                self.progress[bed] = self._progress_of(bed, view, bed in reports)
            if not self.stopped and (reason := self._reason_to_stop(reports)):
                self.stopped, self._stopped_at_s = reason, now_s
            wanted = (self._withdrawal if self.stopped else self._advance)(reports, now_s)
        due = []
        for bed, order in wanted.items():
            last, sent_at_s = self._sent.get(bed, (None, 0.0))
            if order != last or now_s - sent_at_s >= REPEAT_AFTER_S:
                self._sent[bed] = order, now_s
                due.append((bed, order))
        return due

    def beds_at(self, *stages: Stage) -> list[str]:
        return [bed for bed, (stage, _) in self.progress.items() if stage in stages]

    def _candidate(self, report: Report) -> Candidate | None:
        candidate = report.candidate
        return candidate if candidate and candidate.model.digest == self._digest else None

    def _shadow_over(self, report: Report | None) -> bool:
        candidate = self._candidate(report) if report else None
        return candidate is not None and (candidate.shadow_done or self._plan.skip_shadow)

    def _holds(self, report: Report) -> bool:
        return report.active.holds(self._digest) or self._candidate(report) is not None

    def _phase(self, report: Report) -> str | None:
        transfer = report.transfer
        return transfer.phase if transfer and transfer.attempt == self._attempt else None

    def _chosen_canaries(self, beds: dict[str, BedView], reports: dict[str, Report]) -> list[str]:
        """Prefer an earlier run's canaries, then beds with a patient for the shadow to assess."""

        def rank(bed: str) -> tuple[bool, bool, bool, str]:
            status, report = beds[bed].status, reports[bed]
            idle = status is None or status.state not in ("no_signs", "pain_signs")
            begun = report.transfer and report.transfer.phase in ("receiving", "checking")
            return not self._holds(report), not begun, idle, bed

        return sorted(reports, key=rank)[: math.ceil(CANARY_SHARE * len(beds))]

    def _progress_of(self, bed: str, view: BedView, online: bool) -> tuple[Stage, str]:
        report = view.report
        if report and (candidate := self._candidate(report)):
            self.runs[bed] = candidate.shadow
        if self.progress[bed][0] in ("failed", "withdrawn", "held"):
            return self.progress[bed]
        if report is None:
            return "offline", "it has not reported its models"
        phase = self._phase(report)
        if phase == "refused" and report.transfer:
            return "failed", report.transfer.reason
        current_key = report.keys.get(self._digest) == self._key
        if report.active.holds(self._digest) and current_key and not report.fault:
            self._took_it.add(bed)
            # A canary that has gone silent since its promotion proves nothing.
            if online or bed not in self.canaries or self._open_to_all:
                return "done", report.active.label
        elif report.active.holds(self._digest) and report.fault and bed in self._took_it:
            return "failed", report.fault
        if not online:
            return "offline", ""
        if (candidate := self._candidate(report)) and current_key:
            self._took_it.add(bed)
            watched = bed in self.canaries and not candidate.due
            return "shadow", describe(candidate.shadow) if watched else candidate.prospect
        if not self._holds(report) and (bed in self._took_it or phase == "accepted"):
            return ("withdrawn", "") if self.stopped else ("failed", str(report.last))
        return ("sending", "") if phase else ("waiting", "")

    def _reason_to_stop(self, reports: dict[str, Report]) -> str | None:
        for bed, report in reports.items():
            candidate = self._candidate(report)
            if candidate is None or candidate.due or self._plan.accept_change:
                continue
            doubt = candidate.doubt if self._plan.skip_shadow else None
            if concern := candidate.concern or doubt:
                self.progress[bed] = "held", concern
            elif candidate.shadow_done and bed in self.canaries:
                self._canary_runs[bed] = candidate.shadow
        failed = self.beds_at("failed", "held")
        for bed in self.canaries:
            if bed in failed:
                return f"canary {bed}: {self.progress[bed][1]}"
        if len(failed) > self._plan.max_failures:
            return "; ".join(f"{bed}: {self.progress[bed][1]}" for bed in failed)
        concern = concern_about(summed(self._canary_runs.values()))
        if concern and self._canaries_ready(reports):
            for bed in set(self.canaries) & set(self.beds_at("shadow")):
                self.progress[bed] = "held", describe(self.runs[bed])
            return f"{concern}, summed over the canaries"
        return None

    def _canaries_ready(self, reports: dict[str, Report]) -> bool:
        """Whether each canary has ended its shadow run, so that they can be judged together."""
        return bool(self.canaries) and all(
            self._shadow_over(reports.get(bed)) or self.progress[bed][0] == "done"
            for bed in self.canaries
        )

    def _advance(self, reports: dict[str, Report], now_s: float) -> dict[str, Order]:
        if self.canaries and set(self.canaries) <= set(self.beds_at("done")):
            if self._canaries_done_at_s is None:
                self._canaries_done_at_s = now_s
            others = set(self.beds_at("waiting", "offline", "sending", "shadow"))
            # A canary that has outlasted its probation has been watched for long enough.
            proven = not any(reports[bed].on_probation for bed in self.canaries if bed in reports)
            watched = now_s - self._canaries_done_at_s >= self._plan.watch_s
            self._open_to_all |= watched or proven or not others
        else:
            self._canaries_done_at_s = None
        ready = self._open_to_all or self._canaries_ready(reports)
        orders: dict[str, Order] = {}
        for bed, report in reports.items():
            stage = self.progress[bed][0]
            if not (self._open_to_all or bed in self.canaries):
                continue
            if stage in ("waiting", "sending") and (order := self._next_piece(bed, report)):
                orders[bed] = order
            elif stage == "shadow" and ready and self._shadow_over(report):
                orders[bed] = Promote(self._digest, self._plan.skip_shadow)
            elif stage == "failed" and self._candidate(report):
                orders[bed] = Discard(self._digest)
        self.finished = not orders and self._all_settled()
        return orders

    def _all_settled(self) -> bool:
        return len(self.beds_at("done", "failed", "held")) == len(self.progress)

    def _holding(self, beds: dict[str, BedView], reports: dict[str, Report]) -> dict[str, Order]:
        orders: dict[str, Order] = {}
        for bed, view in beds.items():
            stage, _ = self.progress[bed] = self._progress_of(bed, view, bed in reports)
            if stage in ("waiting", "sending") and (order := self._next_piece(bed, reports[bed])):
                orders[bed] = order
            elif stage == "shadow" and self._shadow_over(reports[bed]):
                candidate = self._candidate(reports[bed])
                assert candidate is not None
                self.progress[bed] = "held", f"{describe(candidate.shadow)}; {candidate.prospect}"
        self.finished = self._all_settled()
        return orders

    def _next_piece(self, bed: str, report: Report) -> Order | None:
        if self._phase(report) is None or report.transfer is None:
            # Past the canaries a bed promotes by itself, so one that is empty needs no second run.
            promotion: Literal["hold", "after_shadow"]
            promotion = "hold" if self._plan.hold or bed in self.canaries else "after_shadow"
            size = len(self._content)
            return Offer(self._attempt, self._sha256, size, promotion, self._plan.allow_older)
        offset = report.transfer.received
        data = self._content[offset : offset + CHUNK_BYTES]
        return Chunk(self._sha256, offset, data) if data else None

    def _withdrawal(self, reports: dict[str, Report], now_s: float) -> dict[str, Order]:
        orders: dict[str, Order] = {
            bed: Discard(self._digest)
            for bed, report in reports.items()
            if self._candidate(report) and self.progress[bed][0] != "held"
        }
        # A bed whose last piece is on its way, or being checked, will have a candidate to drop.
        busy = [
            bed
            for bed, (order, _) in self._sent.items()
            if bed in reports
            and self._phase(reports[bed]) in ("receiving", "checking")
            and isinstance(order, Chunk)
            and order.offset + len(order.data) == len(self._content)
        ]
        self.finished = not (orders or busy) or now_s - self._stopped_at_s > WITHDRAW_WITHIN_S
        return orders

    def _going_back(self, beds: dict[str, BedView], reports: dict[str, Report]) -> dict[str, Order]:
        orders: dict[str, Order] = {}
        for bed, view in beds.items():
            if view.report and not self._holds(view.report):
                self.progress[bed] = "done", f"now on {view.report.active.label}"
            elif bed in reports:
                self.progress[bed] = "waiting", ""
                orders[bed] = RollBack(self._digest)
            else:
                self.progress[bed] = "offline", ""
        self.finished = len(self.beds_at("done")) == len(beds)
        return orders
