"""Keeps a running bed on the models that its store names."""

import copy
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from dolor.config import Config
from dolor.core.bundle.codec import Bundle
from dolor.core.errors import InputError
from dolor.core.records import Assessment, Sample
from dolor.device.updates.inbox import Inbox
from dolor.device.updates.shadow import Shadow
from dolor.device.updates.store import Store
from dolor.device.updates.switch import Switch
from dolor.protocol.models import Model, Outcome, State
from dolor.protocol.orders import ORDER_TOPIC, REPORT_TOPIC

if TYPE_CHECKING:
    from dolor.device.bed import Bed, BedMessage

STORE_SHADOW_EVERY_S = 30
FAILURE_ALARM_S = 60

log = logging.getLogger(__name__)


class ModelManager:
    """Call `active_bundle`, build the bed on it, `attach` it, and `push` samples through here.

    The store is the one truth: a command, a dropped file or an order changes it, and each second
    the manager brings the bed into line. A store that cannot be written never stops monitoring.
    """

    _bed: "Bed"
    _switch: Switch

    def __init__(self, config: Config, state_dir: Path) -> None:
        self._config = config
        self._store = Store(state_dir, config.models.trusted_keys)
        self._state = State()
        self._running = Model()
        self._loaded_for: tuple[Model, int] | None = None
        self._failed: set[Model] = set()  # in case the store cannot record it
        self._shadow: Shadow | None = None
        self._inbox: Inbox | None = None
        self._fault: str | None = None  # why the running model is only a stand-in
        self._alarm: tuple[str, float] | None = None  # a failure, and until when it is shown
        self._complaint = ""
        self._stay: str | None = None
        self._time_s = self._changed_at_s = self._shadow_stored_at_s = 0.0

    def active_bundle(self) -> Bundle:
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
        return self._load()

    def attach(self, bed: "Bed") -> None:
        self._bed = bed
        self._switch = Switch(bed, self._config, self._on_failure)
        self._inbox = Inbox(self._store, self._config, self._publish)
        if bed.link is not None:
            bed.link.subscribe(ORDER_TOPIC, self._inbox.post)
        bed.on_discharge.append(self._on_discharge)
        self._begin_stay(bed.status().stay)
        self._follow_store()

    def push(self, sample: Sample) -> list["BedMessage"]:
        """Do as `Bed.push` does, and look after the models."""
        before = self._bed.last_assessment
        self._switch.note(sample)
        try:
            messages = self._bed.push(sample)
        except Exception as error:
            if not self._state.on_probation:
                raise
            self._on_failure(error)
            messages = self._bed.poll()
        latest = self._bed.last_assessment
        fresh = latest if latest is not before else None
        if self._shadow is not None:
            self._run_shadow(self._shadow, sample, fresh)
        if messages and messages[-1].stay != self._stay:
            self._begin_stay(messages[-1].stay)
        if fresh is not None:
            self._each_second(fresh)
        return messages

    def close(self) -> None:
        """Stop. While an error is on its way up, the run counts as a crash."""
        error, attached = sys.exc_info()[1], self._inbox is not None
        if self._inbox is not None:
            self._inbox.close()
        with self._editing() as state:
            self._copy_shadow(state)
            if not isinstance(error, Exception):
                state.short_runs = 0
            elif isinstance(error, InputError) and not attached:  # a bad setting, not the model
                state.short_runs = max(state.short_runs - 1, 0)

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

    def _load(self) -> Bundle:
        self._loaded_for = self._state.active, self._state.files_renewed
        self._running, bundle, self._fault = self._store.first_sound(self._state, self._failed)
        log.info("model %s%s", bundle.label, f", because {self._fault}" if self._fault else "")
        return bundle

    def _each_second(self, latest: Assessment) -> None:
        self._time_s = latest.time_s
        if self._switch.face_was_reset() and self._shadow is not None:
            self._shadow.forget_face()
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
        self._promote_if_due(latest)
        self._follow_store()

    def _follow_store(self) -> None:
        if self._state.last and self._state.last.result == "lost":
            self._raise_alarm(str(self._state.last))
            with self._editing() as state:
                state.last = Outcome("the list of models", "discarded", "its file was damaged")
        if self._loaded_for != (self._state.active, self._state.files_renewed):
            self._switch.use(self._load())
            self._shadow = None  # it ran beside another model
        candidate = self._state.candidate
        if candidate is None or candidate.model in self._failed:
            self._shadow = None
        elif self._shadow is None or self._shadow.model != candidate.model:
            self._shadow, self._changed_at_s = None, self._time_s
            try:
                bundle = self._store.load(candidate.model)
                self._shadow = Shadow(candidate, bundle, self._switch, self._config)
                log.info("model %s runs in shadow", bundle.label)
            except InputError as error:
                self._discard(candidate.model, str(error), failed=False)
        self._show()

    def _run_shadow(self, shadow: Shadow, sample: Sample, fresh: Assessment | None) -> None:
        try:
            shadow.push(sample)
            if fresh is not None:
                shadow.compare(fresh)
        except Exception as error:  # a candidate may fail in any way, and must not stop the bed
            self._discard(shadow.model, f"it failed in shadow: {error!r}"[:300], failed=True)

    def _discard(self, model: Model, reason: str, failed: bool) -> None:
        log.warning("model %s is discarded: %s", model.label, reason)
        self._shadow = None
        with self._editing() as state:
            if state.candidate is not None and state.candidate.model == model:
                state.discard(reason, failed)
        if self._state.candidate is not None and self._state.candidate.model == model:
            self._failed.add(model)

    def _copy_shadow(self, state: State) -> bool:
        shadow, candidate = self._shadow, state.candidate
        if shadow is None or candidate is None or candidate.model != shadow.model:
            return False
        candidate.shadow = copy.copy(shadow.figures)
        candidate.shadow_done, candidate.concern = shadow.done, shadow.concern
        return True

    def _promote_if_due(self, latest: Assessment) -> None:
        shadow, stored = self._shadow, self._state.candidate
        if shadow is None or stored is None or stored.model != shadow.model:
            return
        news = (stored.shadow_done, bool(stored.concern)) != (shadow.done, bool(shadow.concern))
        free = not self._bed.in_episode and shadow.can_take_over(latest)
        aged = self._time_s - self._shadow_stored_at_s >= STORE_SHADOW_EVERY_S
        if not (news or (free and stored.due) or (aged and stored.shadow != shadow.figures)):
            return
        self._shadow_stored_at_s = self._time_s
        with self._editing() as state:
            if self._copy_shadow(state) and free and state.candidate and state.candidate.due:
                state.promote(self._running)
        if self._state.active == shadow.model:  # only once it is on disk
            self._switch.use(shadow.bundle, shadow.pipeline)
            self._loaded_for = self._state.active, self._state.files_renewed
            self._running, self._shadow, self._fault = shadow.model, None, None
            self._changed_at_s = self._time_s
            log.info("model %s is promoted", shadow.bundle.label)

    def _on_failure(self, error: Exception) -> None:
        if not self._running.layers:
            raise error  # nothing is left to go back to
        failed, reason = self._running, f"it failed: {error!r}"[:300]
        log.error("model %s failed", failed.label, exc_info=error)
        self._raise_alarm(f"model {failed.label} failed, and was rolled back")
        with self._editing() as state:
            if state.active == failed:
                state.roll_back(reason)
        if failed in (self._state.active, self._state.previous):
            self._failed.add(failed)
        self._loaded_for = None
        self._follow_store()

    def _on_discharge(self) -> None:
        self._begin_stay(self._bed.status().stay)

    def _begin_stay(self, stay: str) -> None:
        changed = self._state.stay not in (None, stay)
        self._stay = stay
        with self._editing() as state:
            state.begin_stay(stay)
        if changed:
            self._store.drop_incoming()
            self._switch.forget_face()
            if self._shadow is not None:
                self._shadow.forget_face()
            if unwiped := [model for model in self._state.models() if model.personal]:
                self._failed.update(unwiped)
                self._loaded_for = None
            self._follow_store()

    def _raise_alarm(self, reason: str) -> None:
        self._alarm = reason, self._time_s + FAILURE_ALARM_S

    def _show(self) -> None:
        label = self._switch.scorer.bundle.label
        passing = self._alarm[0] if self._alarm and self._time_s < self._alarm[1] else None
        standing = self._fault and f"{label} stands in: {self._fault}"
        self._bed.set_fault("model", standing or passing)
        self._bed.status_extra["model"] = {
            "shadow": self._shadow and self._shadow.bundle.label,
            "on_probation": self._state.on_probation,
        }
        if self._inbox is not None:
            self._inbox.announce(label, self._fault)

    def _publish(self, report: bytes) -> None:
        if self._bed.link is not None:
            self._bed.link.publish(REPORT_TOPIC, report, 0, True)
