"""What a nurse can tell a bed."""

from typing import Annotated

import msgspec
from msgspec import Meta

MAX_PAUSE_S = 900
MAX_CARE_S = 1800
# One line with something to see in it, so that it cannot forge a line of the log.
_ONE_LINE = r"^(?=.*\S)[^\x00-\x1f\x7f-\x9f\u2028\u2029]+$(?!\n)"
Label = Annotated[str, Meta(max_length=128, pattern=_ONE_LINE)]


class NurseCommand(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
    tag_field="command",
):
    by: Label
    request_id: Label | None = None  # echoed in the reply; obeyed once
    sent_at: float | None = None  # Unix seconds by the device's clock; refused if 60 s off

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)


class Acknowledge(NurseCommand, frozen=True, kw_only=True, tag="acknowledge"):
    id: Label
    false_alarm: bool = False


class Pause(NurseCommand, frozen=True, kw_only=True, tag="pause"):
    seconds: Annotated[float, Meta(gt=0, le=MAX_PAUSE_S)] = 120.0


class Resume(NurseCommand, frozen=True, tag="resume"):
    """End a pause early."""


class Care(NurseCommand, frozen=True, kw_only=True, tag="care"):
    seconds: Annotated[float, Meta(gt=0, le=MAX_CARE_S)] = 600.0


class EndCare(NurseCommand, frozen=True, tag="end_care"):
    """End care mode early."""


class ConfirmBaseline(NurseCommand, frozen=True, tag="confirm_baseline"):
    """The patient was comfortable while the baseline was learned."""


class ResetBaseline(NurseCommand, frozen=True, tag="reset_baseline"):
    """Learn the baseline again, from now."""


class Admit(NurseCommand, frozen=True, tag="admit"):
    """A new patient is in the bed: learn their face and baseline."""


class Discharge(NurseCommand, frozen=True, tag="discharge"):
    """The patient has left: wipe their state and close their alarms."""
