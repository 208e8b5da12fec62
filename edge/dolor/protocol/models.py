"""Which models a bed has, and each change that can be made to that. No I/O."""

from typing import Annotated, Literal

import msgspec

from dolor.core.records import Sensor

STATE_VERSION = 1
MAX_REMEMBERED = 64
MAX_SHORT_RUNS = 3
NOT_TRIED = "it has not shown that it can alert: it came before the trial on known pain"
Promotion = Literal["hold", "after_shadow", "now"]
Result = Literal["refused", "in_shadow", "promoted", "discarded", "rolled_back", "wiped", "lost"]


class Layer(msgspec.Struct, frozen=True):
    """One signed bundle file."""

    digest: str
    label: str
    version: int
    partial: bool = False
    personal: bool = False
    provides: tuple[str, ...] = ()  # the places of its heads, and its face model


class Model(msgspec.Struct, frozen=True):
    """Bundles laid one over another. With none, it is the packaged default."""

    layers: tuple[Layer, ...] = ()
    label: str = "packaged default"

    @property
    def digest(self) -> str:
        return self.layers[-1].digest if self.layers else ""

    @property
    def personal(self) -> bool:
        return any(layer.personal for layer in self.layers)

    def holds(self, digest: str) -> bool:
        return any(layer.digest == digest for layer in self.layers)


class Disagreement(msgspec.Struct, frozen=True):
    """A spell in which only one of two models saw signs of pain."""

    wall_time: Annotated[float, msgspec.Meta(ge=0, le=2**37)]  # of its start
    seconds: int
    signs_by: Literal["current", "candidate"]


class ShadowFigures(msgspec.Struct):
    """Counts over the seconds in which the current model or the candidate could assess."""

    seconds: int = 0
    current_assessed_s: int = 0
    candidate_assessed_s: int = 0
    disagreed_s: int = 0
    current_alerts: int = 0
    candidate_alerts: int = 0
    current_signs_s: int = 0
    candidate_signs_s: int = 0
    disagreements: tuple[Disagreement, ...] = ()  # the latest, of this stay


class Candidate(msgspec.Struct):
    model: Model
    promotion: Promotion
    shadow: ShadowFigures = msgspec.field(default_factory=ShadowFigures)
    shadow_done: bool = False
    concern: str | None = None  # why its shadow run does not earn it promotion
    doubt: str | None = NOT_TRIED  # that it can alert; a list stored by 0.1 does not say

    @property
    def due(self) -> bool:
        earned = self.promotion == "after_shadow" and self.shadow_done and not self.concern
        return earned or self.promotion == "now"

    @property
    def prospect(self) -> str:
        if self.due:
            return "takes over at the first moment outside an episode"
        if self.concern:
            return f"held: {self.concern}"
        if self.promotion == "hold":
            prospect = "waits for an order"
        else:
            prospect = "takes over if its run ends well"
        return f"{prospect}; so far {self.doubt}" if self.doubt else prospect


class Outcome(msgspec.Struct, frozen=True):
    label: str
    result: Result
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.label} {self.result.replace('_', ' ')}{self.reason and ': '}{self.reason}"


class State(msgspec.Struct):
    version: int = STATE_VERSION
    active: Model = Model()
    previous: Model | None = None
    candidate: Candidate | None = None
    generic: Model | None = None  # what discharge goes back to, while a slot is personal
    on_probation: bool = False
    short_runs: int = 0  # starts since the last clean stop or steady run
    highest_version: int = 0
    last: Outcome | None = None
    keys: dict[str, str] = {}  # by digest: the id of the key that signed the stored file
    files_renewed: int = 0  # a change tells the service to try a faulty file again
    rejected: list[str] = []  # digests that failed here or were rolled back
    taken_files: list[str] = []  # SHA-256 of the dropped files that were installed
    sensors: tuple[Sensor, ...] = ()  # those that the service has seen at work
    stay: str | None = None  # the bed's id for its patient's stay, as the service last saw it

    def models(self) -> list[Model]:
        in_shadow = self.candidate.model if self.candidate else None
        return [model for model in (self.active, self.previous, self.generic, in_shadow) if model]

    def layers(self) -> list[Layer]:
        return [layer for model in self.models() for layer in model.layers]

    def active_generic(self) -> Model:
        return (self.generic or Model()) if self.active.personal else self.active

    def stage(self, model: Model, promotion: Promotion, doubt: str | None = None) -> None:
        self.candidate = Candidate(model, promotion, doubt=doubt)
        self.short_runs = min(self.short_runs, 1)  # earlier crashes were not its doing
        self.last = Outcome(model.label, "in_shadow")

    def promote(self, running: Model) -> None:
        """Make the candidate active. `running` is the active model, or its stand-in."""
        assert self.candidate is not None
        model = self.candidate.model
        if model.personal:
            self.generic = self.active_generic()
        else:
            self.highest_version = max(self.highest_version, model.layers[-1].version)
        self.active, self.previous, self.candidate = model, running, None
        self.on_probation, self.short_runs = True, 1
        self.rejected = [digest for digest in self.rejected if digest != model.digest]
        self.last = Outcome(model.label, "promoted")
        if not (model.personal or running.personal):
            self.generic = None

    def approve(self, skip_shadow: bool) -> None:
        """Let the candidate through, whatever its shadow run showed."""
        if self.candidate is None:
            raise ValueError("no model is in shadow")
        if not (skip_shadow or self.candidate.shadow_done):
            raise ValueError(
                f"{self.candidate.model.label} has not finished its shadow run "
                f"({self.candidate.shadow.seconds} s so far); --skip-shadow promotes it anyway"
            )
        self.candidate.promotion = "now"

    def discard(self, reason: str, failed: bool = False) -> None:
        if self.candidate is None:
            raise ValueError("no model is in shadow")
        model, self.candidate = self.candidate.model, None
        if failed:
            remember(self.rejected, model.digest)
        self.last = Outcome(model.label, "discarded", reason)

    def roll_back(self, reason: str) -> None:
        if not self.active.layers:
            raise ValueError("the packaged default is active, and there is nothing before it")
        remember(self.rejected, self.active.digest)
        self.last = Outcome(self.active.label, "rolled_back", reason)
        # The candidate goes too: it was judged against, and may lie over, the model that is left.
        before = self.previous or (self.active_generic() if self.active.personal else Model())
        self.active, self.previous, self.candidate = before, None, None
        self.on_probation, self.short_runs = False, 0

    def count_start(self) -> None:
        """Note a start. After several that each ended in a crash, blame the newest model."""
        if self.short_runs >= MAX_SHORT_RUNS:
            reason = f"the service crashed {self.short_runs} times in a row"
            if self.candidate is not None:
                self.discard(reason, failed=True)
            elif self.on_probation:
                self.roll_back(reason)
            self.short_runs = 0
        self.short_runs += 1

    def begin_stay(self, stay: str) -> None:
        """If the patient has changed, let go of all that was fitted to the last one."""
        earlier, self.stay = self.stay, stay
        if earlier in (None, stay):
            return
        if any(model.personal for model in self.models()):
            self.last = Outcome("the personal model", "wiped", "the patient was discharged")
        if self.candidate is not None and self.candidate.model.personal:
            self.candidate = None
        if self.candidate is not None:
            self.candidate.shadow.disagreements = ()
        if self.active.personal:
            self.active, self.on_probation = self.active_generic(), False
        if self.previous is not None and self.previous.personal:
            self.previous = self.generic
        if self.previous == self.active:
            self.previous = None
        self.generic = None


def remember(digests: list[str], digest: str) -> None:
    digests[:] = [*(other for other in digests if other != digest), digest][-MAX_REMEMBERED:]
