"""Every reason why a bed cannot assess. The words go out in messages and into recordings."""

from enum import Enum


class Fault(str, Enum):
    WARMING_UP = "warming up"  # a sensor's first window has not filled
    STALE = "stale data"

    NO_FACE = "no face"
    TOO_DARK = "too dark"
    COVERED = "face covered"
    TOO_SMALL = "face too small"
    BLURRED = "too blurred"
    TURNED_AWAY = "face turned away"
    TOO_FEW_FRAMES = "too few frames"
    SEVERAL_FACES = "several faces"
    NOT_THE_PATIENT = "face may not be the patient's"
    CAMERA_SILENT = "camera not responding"
    FROZEN = "frozen picture"

    SENSOR_SILENT = "sensor not responding"
    GAPS = "gaps in signal"
    FLAT = "flat signal"
    RAILED = "railed signal"
    LEAD_OFF = "lead off"
    LOOSE = "electrode loose"
    MOTION = "motion"
    HUM = "mains hum"
    NO_BEATS = "no heartbeat found"
    LOW_RATE = "sample rate too low"

    CANNOT_ALERT = "sensors cannot alert"
    NO_MODEL = "no suitable model"
    SUSPECT_BASELINE = "baseline looks like pain"
    SILENT_STUDY = "silent study"

    def __str__(self) -> str:
        return self.value
