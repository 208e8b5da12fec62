"""What the updater asks of a bed."""

from dataclasses import dataclass
from typing import Any

from dolor.core.bundle.codec import Bundle
from dolor.protocol.models import ShadowFigures


@dataclass(frozen=True, slots=True)
class Proposal:
    active: Bundle
    candidate: Bundle | None  # to run in shadow
    figures: ShadowFigures  # where its run had got to
    fault: str | None
    details: dict[str, Any]  # for the status
