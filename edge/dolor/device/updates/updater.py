"""Says which models a bed should run, from what its store names. It never sees a sample."""

import copy
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from dolor.config import Config
from dolor.core.bundle.codec import Bundle
from dolor.core.errors import InputError, ModelError
from dolor.core.records import Assessment
from dolor.device.shadow import Shadow
from dolor.device.updates.intake import Intake
from dolor.device.updates.proposal import Proposal
from dolor.device.updates.store import ModelStore
from dolor.protocol.models import Model, Outcome, ShadowFigures, State
from dolor.protocol.orders import ORDER_TOPIC, REPORT_TOPIC
from dolor.protocol.verdict import concern_about

if TYPE_CHECKING:
    from dolor.device.mqtt.link import Link

STORE_SHADOW_EVERY_S = 30
FAILURE_ALARM_S = 60

log = logging.getLogger(__name__)


class Updater:
    """Start a bed on `first_bundle`, then follow `propose` each second.

    The store is the one truth: a command, a dropped file or an order changes it. A store that
    cannot be written never stops monitoring.
    """

    _bundle: Bundle

    def __init__(self, config: Config, state_dir: Path) -> None:
        self._config = config
        self._store = ModelStore(state_dir, config.models.trusted_keys)
        self._state = State()
        self._running = Model()
        self._loaded_for: tuple[Model, int] | None = None
        self._failed: set[Model] = set()  # in case the store cannot record it
        self._candidate: tuple[Model, Bundle] | None = None
        self._shadow: Shadow | None = None  # the candidate's run
        self._intake: Intake | None = None
        self._fault: str | None = None  # why the running model is only a stand-in
        self._alarm: tuple[str, float] | None = None  # a failure, and until when it is shown
        self._complaint = ""
        self._stay: str | None = None
        self._time_s = self._changed_at_s = self._shadow_stored_at_s = 0.0

    def first_bundle(self) -> Bundle:
        """Count a start, roll back if the last ones all crashed, and return the model to run."""
        try:
            self._state = self._store.read()
        except InputError as error:
            self._raise_alarm(str(error))
        with self._editing() as state:
            active = state.active
            state.count_start()
            if state.active != active:
                self._raise_alarm(str(state.last))
        self._load()
        return self._bundle

    def listen(self, link: "Link | None") -> None:
        """Start taking bundles in: from the drop folders, and as orders if there is a link."""
        self._intake = Intake(
            self._store,
            self._config,
            lambda report: link and link.publish(REPORT_TOPIC, report, 0, True),
        )
        if link is not None:
            link.subscribe(ORDER_TOPIC, self._intake.post)

    def propose(self, stay: str, latest: Assessment | None, shadow: Shadow | None) -> Proposal:
        """Return what to run, given how the bed and the last proposal's candidate are doing."""
        is_ours = shadow and self._candidate and shadow.monitor.bundle is self._candidate[1]
        self._shadow = shadow if is_ours else None
        if stay != self._stay:
            self._begin_stay(stay)
        if latest is not None and latest.time_s != self._time_s:
            self._each_second(latest)
        self._follow_store()
        if self._intake is not None:
            self._intake.announce(self._bundle.label, self._fault)
        passing = self._alarm[0] if self._alarm and self._time_s < self._alarm[1] else None
        lasting = self._fault and f"{self._bundle.label} stands in: {self._fault}"
        candidate, stored = self._candidate and self._candidate[1], self._state.candidate
        details = {
            "shadow": candidate and candidate.label,
            "on_probation": self._state.on_probation,
        }
        figures = stored.shadow if stored else ShadowFigures()
        return Proposal(self._bundle, candidate, figures, lasting or passing, details)

    def blame(self, error: Exception) -> None:
        """Roll the running model back for this error, or raise it if that cannot be the cure."""
        to_blame = isinstance(error, ModelError) or self._state.on_probation
        if not (to_blame and self._running.layers):
            raise error
        failed, reason = self._running, f"it failed: {error!r}"[:300]
        log.error("model %s failed", failed.label, exc_info=error)
        self._raise_alarm(f"model {failed.label} failed, and was rolled back")
        with self._editing() as state:
            if state.active == failed:
                state.roll_back(reason)
        if failed in (self._state.active, self._state.previous):
            self._failed.add(failed)
        self._loaded_for = None

    def close(self) -> None:
        """Stop. While an error is on its way up, the run counts as a crash."""
        error, started = sys.exc_info()[1], self._intake is not None
        if self._intake is not None:
            self._intake.close()
        with self._editing() as state:
            self._copy_shadow(state)
            if not isinstance(error, Exception):
                state.short_runs = 0
            elif isinstance(error, InputError) and not (started and self._time_s):
                state.short_runs = max(state.short_runs - 1, 0)  # a bad setting, not the model

    @contextmanager
    def _editing(self) -> Iterator[State]:
        """Edit the store. If it cannot be read or written, say so and go on without the change."""
        entered = False
        try:
            with self._store.edit() as state:
                entered = True
                yield state
            self._state = state
        except InputError as error:
            self._complain(error)
            if not entered:
                yield State()

    def _complain(self, error: InputError) -> None:
        if str(error) != self._complaint:
            self._complaint = str(error)
            log.error("model updates: %s", error)

    def _load(self) -> None:
        self._loaded_for = self._state.active, self._state.files_renewed
        found = self._store.first_working(self._state, self._failed)
        self._running, self._bundle, self._fault = found
        self._candidate = None  # it ran beside another model
        because = f", because {self._fault}" if self._fault else ""
        log.info("model %s%s", self._bundle.label, because)

    def _each_second(self, latest: Assessment) -> None:
        self._time_s = latest.time_s
        try:
            self._state = self._store.read()
        except InputError as error:
            self._complain(error)
        steady = self._time_s - self._changed_at_s >= self._config.models.probation_s
        if steady and (self._state.on_probation or self._state.short_runs):
            with self._editing() as state:
                state.on_probation, state.short_runs = False, 0
        if self._config.sensors.files and not set(latest.sensors) <= set(self._state.sensors):
            with self._editing() as state:
                state.sensors = tuple(latest.sensors)
        if self._shadow and self._candidate:
            if self._shadow.failure:
                self._discard(self._candidate[0], self._shadow.failure, failed=True)
            else:
                self._promote_if_due(self._shadow, *self._candidate)

    def _follow_store(self) -> None:
        if self._state.last and self._state.last.result == "lost":
            self._raise_alarm(str(self._state.last))
            with self._editing() as state:
                state.last = Outcome("the list of models", "discarded", "its file was damaged")
        if self._loaded_for != (self._state.active, self._state.files_renewed):
            self._load()
        stored = self._state.candidate
        if stored is None or stored.model in self._failed:
            self._candidate = None
        elif self._candidate is None or self._candidate[0] != stored.model:
            self._candidate, self._shadow, self._changed_at_s = None, None, self._time_s
            try:
                self._candidate = stored.model, self._store.load(stored.model)
                log.info("model %s runs in shadow", stored.model.label)
            except InputError as error:
                self._discard(stored.model, str(error), failed=False)

    def _discard(self, model: Model, reason: str, failed: bool) -> None:
        log.warning("model %s is discarded: %s", model.label, reason)
        self._candidate = None
        with self._editing() as state:
            if state.candidate is not None and state.candidate.model == model:
                state.discard(reason, failed)
        if self._state.candidate is not None and self._state.candidate.model == model:
            self._failed.add(model)

    def _verdict(self, figures: ShadowFigures, doubt: str | None) -> tuple[bool, str | None]:
        """Return whether the shadow run is over, and what it showed against the candidate."""
        settings = self._config.models
        if figures.seconds < settings.shadow_s:
            return False, None
        return True, concern_about(figures, settings.max_disagreement) or _remaining_doubt(
            doubt, figures
        )

    def _copy_shadow(self, state: State) -> bool:
        shadow, stored = self._shadow, state.candidate
        if not (shadow and stored and self._candidate and stored.model == self._candidate[0]):
            return False
        stored.shadow = copy.copy(shadow.figures)
        stored.doubt = _remaining_doubt(stored.doubt, shadow.figures)
        stored.shadow_done, stored.concern = self._verdict(shadow.figures, stored.doubt)
        if stored.concern and stored.promotion == "after_shadow":
            stored.promotion = "hold"  # or a long calm would thin the concern out
        return True

    def _promote_if_due(self, shadow: Shadow, model: Model, bundle: Bundle) -> None:
        stored, free = self._state.candidate, shadow.can_take_over
        if stored is None or stored.model != model:
            return
        done, concern = self._verdict(shadow.figures, stored.doubt)
        news = (stored.shadow_done, bool(stored.concern)) != (done, bool(concern))
        aged = self._time_s - self._shadow_stored_at_s >= STORE_SHADOW_EVERY_S
        if not (news or (free and stored.due) or (aged and stored.shadow != shadow.figures)):
            return
        self._shadow_stored_at_s = self._time_s
        with self._editing() as state:
            if self._copy_shadow(state) and free and state.candidate and state.candidate.due:
                state.promote(self._running)
        if self._state.active == model:  # only once it is on disk
            self._loaded_for = self._state.active, self._state.files_renewed
            self._running, self._bundle, self._candidate, self._fault = model, bundle, None, None
            self._changed_at_s = self._time_s
            log.info("model %s is promoted", bundle.label)

    def _begin_stay(self, stay: str) -> None:
        changed = self._state.stay not in (None, stay)
        self._stay = stay
        with self._editing() as state:
            state.begin_stay(stay)
        if changed:
            self._store.drop_incoming()
            if unwiped := [model for model in self._state.models() if model.personal]:
                self._failed.update(unwiped)
                self._loaded_for = None

    def _raise_alarm(self, reason: str) -> None:
        self._alarm = reason, self._time_s + FAILURE_ALARM_S


def _remaining_doubt(doubt: str | None, figures: ShadowFigures) -> str | None:
    """A candidate that alerts in shadow, where the bed has alerted too, has shown enough."""
    return None if figures.current_alerts and figures.candidate_alerts else doubt
