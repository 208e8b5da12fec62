"""A stay as plain data, to keep through a restart or to start a recording from."""

import msgspec

from dolor.core.alerts import AlarmState
from dolor.core.profiles import ProfileName
from dolor.core.records import Place, Sensor
from dolor.core.settings import Region


class StoredBaseline(msgspec.Struct, frozen=True):
    windows: bytes  # rows of float32
    width: int  # features are only ever added, so a row may be shorter than today's
    calmest: float | None = None


class StoredPerson(msgspec.Struct, kw_only=True):
    id: int
    place: Place | None = None
    chosen: bool = False
    confirmed: bool = False
    looked_in_pain: bool = False
    baseline: StoredBaseline | None = None
    templates: list[bytes] = []  # float16


class Snapshot(msgspec.Struct, kw_only=True):
    """Only the patient's baseline and looks are in it. Of other faces it holds the place."""

    alarms: AlarmState
    version: int = 1
    face_model: int = 0
    profile: ProfileName | None = None
    bed_region: Region | None = None
    people: list[StoredPerson] = []
    signals: dict[Sensor, StoredBaseline] = {}
    confirmed_signals: list[Sensor] = []
