"""What waits for a nurse now, and which tiers should have heard of it. No I/O."""

from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec import Struct

from dolor.core.records import AlertKind
from dolor_ward.beds import BedState
from dolor_ward.outbound.settings import Tier
from dolor_ward.rows import Alert

LOST_BROKER = "broker"


class Call(Struct, frozen=True):
    """One wait for an answer. It holds nothing that names a patient."""

    key: str
    kind: AlertKind
    bed: str  # "" for the whole ward
    place: str
    what: str
    reason: str
    since: float
    alarm: str = ""  # its id
    simulated: bool = False
    unvalidated: bool = False


def _is_simulated(bed: BedState) -> bool:
    return bool((bed.assessment or bed.status or bed.stay).simulated)


def alarm_key(alert: Alert) -> str:
    """A reminder after an answer is a new call."""
    again = f" {alert.waiting_since:.0f}" if alert.answered is not None else ""
    return f"{alert.bed} {alert.id}{again}"


def alarm_call(bed: BedState, alert: Alert) -> Call:
    again = ", again" if alert.answered is not None else ""
    seen = bed.assessment or bed.status
    return Call(
        *(alarm_key(alert), alert.kind, bed.id, bed.name, f"{alert.kind} alarm{again}"),
        *(alert.why or "no reason given", alert.waiting_since, alert.id),
        simulated=_is_simulated(bed),
        unvalidated=alert.kind == "pain" and not (seen and seen.study),
    )


def dead_bed_key(bed: BedState) -> str:
    return f"silent/{bed.id}"


def dead_bed_call(bed: BedState, since: float) -> Call:
    cause = "offline" if bed.offline is not None else "silent"
    return Call(
        *(dead_bed_key(bed), "technical", bed.id, bed.name, "not monitored"),
        *(f"the device is {cause}, so check the patient", since),
        simulated=_is_simulated(bed),
    )


def lost_broker_call(ward_name: str, since: float) -> Call:
    reason = "the broker is lost and no alarm can arrive, so check patients in person"
    return Call(LOST_BROKER, "technical", "", ward_name, "no link to the beds", reason, since)


def due_tiers(
    tiers: Sequence[Tier],
    call: Call,
    waited_s: float,
    nurses: Collection[str],
    is_failing: Callable[[Tier], bool],
) -> Iterator[Tier]:
    """Yield every tier whose time has come. `nurses` have taken the bed, and are in lower case.

    If the bed has no nurse who can be reached, the first shared tier is told in their place.
    """
    fitting = [
        tier
        for tier in tiers
        if call.kind in tier.kinds and (not tier.beds or not call.bed or call.bed in tier.beds)
    ]
    own = [tier for tier in fitting if tier.nurse.lower() in nurses]
    shared = [tier for tier in fitting if not tier.nurse]
    yield from (tier for tier in own if waited_s >= tier.after_s)
    first_s = stand_in_s = min((tier.after_s for tier in shared), default=0)
    if all(map(is_failing, own)):
        stand_in_s = min((tier.after_s for tier in fitting), default=0)
    for tier in shared:
        if waited_s >= (stand_in_s if tier.after_s == first_s else tier.after_s):
            yield tier
