"""What a bed remembers about its patient, and how it is stored."""

import io
import zlib

import msgspec
import numpy as np

from dolor.core.alerts import AlarmState
from dolor.core.features import FEATURE_NAMES, FEATURE_SCHEMA
from dolor.core.records import Sensor
from dolor.core.scoring import Scorer
from dolor.device.bed.clock import wall_time
from dolor.protocol.messages import BaselineStatus, LogEntry

MAX_BASELINE_AGE_S = 24 * 3600  # after that the bed may hold someone else


class Patient(msgspec.Struct, kw_only=True):
    alarms: AlarmState = msgspec.field(default_factory=AlarmState)
    confirmed: list[Sensor] = []  # a nurse vouches only for the baselines that existed then
    baseline_suspect: bool = False
    log: list[LogEntry] = []

    @property
    def is_suspect(self) -> bool:
        return self.baseline_suspect and "face" not in self.confirmed

    def keep_confirmed(self, ready: list[Sensor]) -> None:
        self.confirmed = [sensor for sensor in self.confirmed if sensor in ready]

    def baseline_status(self, ready: list[Sensor]) -> BaselineStatus:
        if self.is_suspect:
            return "suspect"
        if not ready:
            return "learning"
        return "confirmed" if self.confirmed == ready else "unconfirmed"


def pack_baselines(scorer: Scorer) -> bytes:
    buffer = io.BytesIO()
    histories: dict = {sensor: baseline.history for sensor, baseline in scorer.baselines.items()}
    np.savez(
        buffer,
        feature_schema=FEATURE_SCHEMA,
        face_model=_face_model_crc(scorer),
        wall_time=wall_time(),
        **histories,
    )
    return buffer.getvalue()


def restore_baselines(packed: bytes, scorer: Scorer) -> None:
    """Restore those that are recent, and were measured the way this scorer's will be."""
    with np.load(io.BytesIO(packed)) as stored:
        too_old = wall_time() - stored["wall_time"] > MAX_BASELINE_AGE_S
        if too_old or stored["feature_schema"] != FEATURE_SCHEMA:
            return
        for sensor, baseline in scorer.baselines.items():
            history = stored[sensor]
            same_model = sensor != "face" or stored["face_model"] == _face_model_crc(scorer)
            if same_model and history.shape[1] == len(FEATURE_NAMES[sensor]):
                baseline.restore(history)


def _face_model_crc(scorer: Scorer) -> int:
    crc = 0
    for _, content in sorted(scorer.bundle.face_model.items()):
        crc = zlib.crc32(content, crc)
    return crc
