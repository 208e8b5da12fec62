"""What `dolor-tools deploy` and a bed say to each other.

The bed keeps one retained report current. The tool repeats an order until the report shows its
effect, so orders are never retained or queued, and each is safe to obey twice.
"""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from dolor.core.bundle.archive import MAX_FILE_BYTES
from dolor.protocol.models import Candidate, Model, Outcome, State

ORDER_TOPIC = "model/order"
REPORT_TOPIC = "model/state"
PROTOCOL_VERSION = 1
CHUNK_BYTES = 48 << 10  # small enough that an alert never waits long behind one
MAX_ORDER_BYTES = 70_000

Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]


class Order(msgspec.Struct, frozen=True, kw_only=True, tag_field="order"):
    version: Annotated[int, Meta(ge=1, le=PROTOCOL_VERSION)] = PROTOCOL_VERSION


class Offer(Order, frozen=True, tag="offer"):
    attempt: Annotated[str, Meta(pattern=r"^[0-9a-f]{1,32}\Z")]  # new at each run of the tool
    sha256: Digest  # of the signed file
    size: Annotated[int, Meta(ge=1, le=MAX_FILE_BYTES)]
    promotion: Literal["hold", "after_shadow"] = "hold"
    allow_older: bool = False


class Chunk(Order, frozen=True, tag="chunk"):
    sha256: Digest
    offset: Annotated[int, Meta(ge=0, lt=MAX_FILE_BYTES)]
    data: Annotated[bytes, Meta(min_length=1, max_length=CHUNK_BYTES)]


class Promote(Order, frozen=True, tag="promote"):
    digest: Digest
    skip_shadow: bool = False


class Discard(Order, frozen=True, tag="discard"):
    digest: Digest


class RollBack(Order, frozen=True, tag="rollback"):
    digest: Digest  # of the bundle to leave


class Transfer(msgspec.Struct, frozen=True):
    attempt: str
    phase: Literal["receiving", "checking", "accepted", "refused"]
    received: int
    size: int
    reason: str = ""


class Report(msgspec.Struct, frozen=True):
    running: str  # the label of the model that is scoring
    active: Model
    previous: Model | None = None
    candidate: Candidate | None = None
    on_probation: bool = False
    keys: dict[str, str] = {}
    last: Outcome | None = None
    transfer: Transfer | None = None
    fault: str | None = None  # why `running` is a stand-in for `active`
    version: Annotated[int, Meta(ge=1, le=PROTOCOL_VERSION)] = PROTOCOL_VERSION


def report_of(
    state: State, running: str, fault: str | None = None, transfer: Transfer | None = None
) -> Report:
    slots = (state.active, state.previous, state.candidate)
    return Report(running, *slots, state.on_probation, state.keys, state.last, transfer, fault)


def decode_order(payload: bytes) -> Order:
    """Return the order, or raise ValueError."""
    if len(payload) > MAX_ORDER_BYTES:
        raise ValueError(f"larger than {MAX_ORDER_BYTES} bytes")
    try:
        return msgspec.json.decode(payload, type=Offer | Chunk | Promote | Discard | RollBack)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"{str(error)[:200]!a}") from None
