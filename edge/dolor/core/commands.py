"""What a nurse can tell a bed."""

import uuid
from typing import Annotated

import msgspec
from msgspec import Meta

from dolor.core.profiles import ProfileName
from dolor.core.settings import Region, check_region

MAX_PAUSE_S = 900
MAX_CARE_S = 1800
MIN_REGION_SHARE = 0.1
# One line with something to see in it, so that it cannot forge a line of the log.
_ONE_LINE = r"^(?=.*\S)[^\x00-\x1f\x7f-\x9f\u2028\u2029]+$(?!\n)"
Label = Annotated[str, Meta(max_length=128, pattern=_ONE_LINE)]
STAY_PATTERN = r"^[0-9a-f-]{0,36}$(?!\n)"  # a UUID
StayId = Annotated[str, Meta(pattern=STAY_PATTERN)]
_FIRST = "00000000"


def first_stay() -> str:
    """Make the id that a fresh device starts with. It tells a ward that nobody was discharged."""
    return _FIRST + str(uuid.uuid4())[len(_FIRST) :]


def is_first_stay(stay: str) -> bool:
    return not stay or stay.startswith(_FIRST)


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
    stay: StayId | None = None  # whom it is meant for; refused if the bed has moved on

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)


class Acknowledge(NurseCommand, frozen=True, kw_only=True, tag="acknowledge"):
    """Answer an alarm."""

    id: Label
    false_alarm: bool = False


class Pause(NurseCommand, frozen=True, kw_only=True, tag="pause"):
    """Pause alarms."""

    seconds: Annotated[float, Meta(gt=0, le=MAX_PAUSE_S)] = 120.0


class Resume(NurseCommand, frozen=True, tag="resume"):
    """End a pause early."""


class Care(NurseCommand, frozen=True, kw_only=True, tag="care"):
    """Start care mode."""

    seconds: Annotated[float, Meta(gt=0, le=MAX_CARE_S)] = 600.0


class EndCare(NurseCommand, frozen=True, tag="end_care"):
    """End care mode early."""


class ConfirmBaseline(NurseCommand, frozen=True, tag="confirm_baseline"):
    """The patient was comfortable while the baseline was learned."""


class ResetBaseline(NurseCommand, frozen=True, tag="reset_baseline"):
    """Learn the baseline again, from now."""


class ChooseFace(NurseCommand, frozen=True, kw_only=True, tag="choose_face"):
    """This face, by its `id` in the status, is the patient's."""

    face: Annotated[int, Meta(ge=0, le=2**53)]


class SetBedRegion(NurseCommand, frozen=True, kw_only=True, tag="set_bed_region"):
    """Look for the patient only here. With no region, go back to the device's own setting."""

    region: Region | None = None

    def __post_init__(self) -> None:
        if self.region is not None:
            check_region(self.region)
            left, top, right, bottom = self.region
            if round(min(right - left, bottom - top), 6) < MIN_REGION_SHARE:
                raise ValueError("that region is too small to hold a face")


class SetRecording(NurseCommand, frozen=True, kw_only=True, tag="set_recording"):
    """Give or withdraw consent to keep this stay's features. Withdrawing deletes what was kept.

    A withdrawal may name an earlier `stay`.
    """

    on: bool


class Admit(NurseCommand, frozen=True, kw_only=True, tag="admit"):
    """A patient is in the bed: learn their face and baseline.

    It ends the last stay as a discharge does, unless `next_stay` is the stay that the bed has.
    """

    next_stay: StayId | None = None  # None: the bed makes one up
    profile: ProfileName | None = None  # None: the device's own setting


class Discharge(NurseCommand, frozen=True, kw_only=True, tag="discharge"):
    """The patient has left: wipe their state and close their alarms."""

    next_stay: StayId | None = None
