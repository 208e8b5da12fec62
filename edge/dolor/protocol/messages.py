"""Every MQTT payload: the one definition that the device, the ward and the tools share."""

from typing import Annotated, Any, Literal, TypeVar, get_args

import msgspec
from msgspec import UNSET, Meta, UnsetType

from dolor.core.commands import (
    Acknowledge,
    Admit,
    Care,
    ChooseFace,
    ConfirmBaseline,
    Discharge,
    EndCare,
    Label,
    NurseCommand,
    Pause,
    ResetBaseline,
    Resume,
    SetBedRegion,
    SetRecording,
    StayId,
)
from dolor.core.errors import InputError
from dolor.core.profiles import ProfileName
from dolor.core.records import (
    AlertEvent,
    AlertKind,
    BaselineStatus,
    FacePlace,
    Priority,
    Sensor,
    State,
)
from dolor.core.settings import BED_ID_PATTERN, Region

FORMAT_VERSION = 1
MAX_COMMAND_BYTES = 2048
MAX_MESSAGE_BYTES = 256 * 1024

Score = Annotated[float, Meta(ge=0, le=1)]


class Message(msgspec.Struct, frozen=True, kw_only=True, tag_field="type"):
    """What a bed says about itself in everything that it sends."""

    bed: Annotated[str, Meta(pattern=BED_ID_PATTERN.replace(r"\Z", r"$(?!\n)"))]
    time: float = 0.0  # seconds since the run began, at the end of the latest window
    profile: ProfileName = "adult"
    intended: bool = True  # whether the model is meant for this profile
    validated: bool = False  # whether a study has measured it on such patients
    study: str = ""  # the study that did so
    silent: bool = False  # in a silent study: no score is shown, and no pain alarm is raised
    model: str = ""
    simulated: bool = False  # not a real patient
    stay: str = ""  # a random id for this patient's time in the bed; a first begins 00000000
    version: Annotated[int, Meta(ge=1, le=FORMAT_VERSION)] = FORMAT_VERSION


class Stamped(Message, frozen=True, kw_only=True):
    """A message that may be read late, and so says when it was made."""

    wall_time: float = 0.0  # Unix seconds by the device's clock, which may be wrong
    clock_synced: bool = False
    boot: str = ""  # new at each start, when `time` goes back to 0
    uptime_s: float = 0.0  # on a clock that nothing can set
    uptime_id: str = ""  # new at each power-up; uptimes with the same one are comparable


class AssessmentMessage(Message, frozen=True, kw_only=True, tag="assessment"):
    """One window's result. It holds no clock reading, so a replay always gives the same ones."""

    state: State
    score: Score | None = None  # 0 to 1, or null
    reason: str | None = None  # why it cannot assess
    can_alert: bool = False  # whether the sensors in use can raise a pain alert
    threshold: Score | None = None  # the score from which there are signs of pain
    intensity: float | None = None  # a level of pain, if the model gives one
    used: tuple[Sensor, ...] = ()  # the sensors in the score
    sensors: dict[Sensor, str] = {}  # "ok", or the fault
    why: tuple[str, ...] = ()  # what raised the score, in plain words
    vitals: dict[str, float] = {}  # heart rate and the like, each with its `_change` from baseline
    baseline: BaselineStatus = "learning"
    face_unsettled: bool = False  # it is not certain which face is the patient's
    in_episode: bool = False
    pause_left_s: float = 0.0
    care_left_s: float = 0.0
    features: dict[str, float | None] | UnsetType = UNSET  # with `replay --features` only


class AlertMessage(Stamped, frozen=True, kw_only=True, tag="alert"):
    """One event of an alert, with the alert's whole state after it.

    `id` and `sequence` name the event. It may come twice or late: the highest sequence is current.
    """

    id: Label  # a UUID, the same through all of an alert's events
    kind: AlertKind
    event: AlertEvent
    priority: Priority = "low"
    sequence: Annotated[int, Meta(ge=0, le=2**53)] = 0  # 0 when raised; it jumps at a restart
    cause: str = "pain"  # `pain`, or what failed
    reason: str = ""  # one line for the nurse
    why: tuple[str, ...] = ()
    used: tuple[Sensor, ...] = ()  # the sensors that it rests on
    score: Score | None = None
    scale: str = ""  # the pain scale to assess with
    active: bool = True  # False once the episode or the fault has ended
    acknowledged: bool = False  # False again after a reminder
    paused: bool = False
    false_alarm: bool = False
    by: str | None = None  # whose command caused this event
    age_s: float = 0.0  # time watched since it was raised
    held_s: float = 0.0  # how long a pause kept it from being raised


class LogEntry(msgspec.Struct, frozen=True, kw_only=True):
    """Who did what, and when."""

    wall_time: float
    command: str
    by: str
    id: str | None = None
    request_id: str | None = None


class DeliveryStatus(msgspec.Struct, frozen=True, kw_only=True):
    failing: bool = False
    reason: str | None = None
    outbox: int = 0  # events that wait for a receipt
    dropped_alerts: int = 0
    dropped_assessments: int = 0


class StatusMessage(Stamped, frozen=True, kw_only=True, tag="status"):
    """Retained, and sent every 10 s. An `offline` one says nothing about alarms or the patient."""

    status: Literal["online", "offline"]
    reason: str | None = None  # `stopped` or `connection lost`, or why it cannot assess
    state: State | None = None
    can_alert: bool = False
    sensors: dict[Sensor, str] = {}
    baseline: BaselineStatus = "learning"
    occupied: bool = True  # False from a discharge until someone is admitted or seen
    gestational_age_weeks: float | None = None
    software: str = ""  # dolor's version
    faces: tuple[FacePlace, ...] = ()  # in shares of the picture
    bed_region: Region | None = None  # null with no camera
    picture_aspect: float = 4 / 3  # its width over its height
    recording: bool | None = None  # whether features are kept; null if this bed cannot keep them
    withdrawn: tuple[StayId, ...] = ()  # the last 50 stays that withdrew their consent to recording
    alarms: tuple[AlertMessage, ...] = ()  # every open alert, as it stands
    pause_left_s: float = 0.0
    care_left_s: float = 0.0
    delivery: DeliveryStatus = DeliveryStatus()
    log: tuple[LogEntry, ...] = ()  # the last ten commands obeyed, oldest first
    details: dict[str, Any] = {}


class ReplyMessage(Stamped, frozen=True, kw_only=True, tag="reply"):
    """The answer to anything on the command topic but a receipt."""

    ok: bool
    reason: str | None = None  # why it was refused
    command: str | None = None  # null if it could not be read
    by: str | None = None
    id: str | None = None
    request_id: str | None = None


class Received(
    msgspec.Struct, frozen=True, omit_defaults=True, tag_field="command", tag="received"
):
    """A receiver has stored an event. With no `event`, it has all that were sent for the id."""

    id: Label
    event: AlertEvent | None = None
    sequence: int | None = None


BedMessage = AssessmentMessage | AlertMessage
Command = (
    Received
    | Acknowledge
    | Pause
    | Resume
    | Care
    | EndCare
    | ConfirmBaseline
    | ResetBaseline
    | ChooseFace
    | SetBedRegion
    | SetRecording
    | Admit
    | Discharge
)
COMMAND_TYPES = get_args(Command)
MessageT = TypeVar("MessageT", bound=Message)


def encode(message: msgspec.Struct) -> bytes:
    """Return one line of strict JSON: NaN and infinity become null."""
    return msgspec.json.encode(message)


def decode(payload: bytes, kind: type[MessageT]) -> MessageT:
    """Return the bed's message, or raise InputError."""
    return _decode(payload, kind, MAX_MESSAGE_BYTES)


def decode_command(payload: bytes) -> Received | NurseCommand:
    """Return the command, or raise InputError."""
    return _decode(payload, Command, MAX_COMMAND_BYTES)


def _decode(payload: bytes, kind: Any, max_bytes: int) -> Any:
    if len(payload) > max_bytes:
        raise InputError(f"malformed: larger than {max_bytes} bytes")
    try:
        return msgspec.json.decode(payload, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        # The error may quote the payload.
        raise InputError(f"malformed: {str(error)[:200]!a}") from None
