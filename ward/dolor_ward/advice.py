"""Each fault in a nurse's words: what is wrong, then what to do. Short enough for a tile."""

from collections.abc import Mapping

from dolor.core.faults import Fault
from dolor.core.records import Sensor
from dolor_ward.words import sentence

SENSOR_WORDS = {"face": "camera", "eda": "skin", "ecg": "ECG", "emg": "EMG"}
_CALL_SUPPORT = "Check the patient, and call support."
_OWN_ROUNDS = "Assess on your rounds."

# {sensor} is the one that has the fault.
ADVICE: dict[str, str] = {
    Fault.WARMING_UP: "The sensors are starting. Wait a few seconds.",
    Fault.STALE: "Nothing from the sensors. Check their cables.",
    Fault.NO_FACE: "No face in view. Check the patient, and the camera's aim.",
    Fault.TOO_DARK: "Too dark to see. Turn on the night light.",
    Fault.COVERED: "The face is covered. Uncover it if you can.",
    Fault.TOO_SMALL: "The face is too far away. Bring the camera closer.",
    Fault.BLURRED: "The picture is blurred. Wipe the lens.",
    Fault.TURNED_AWAY: "The face is turned away. Move the camera to face it.",
    Fault.TOO_FEW_FRAMES: "The camera is too slow. Add light, or call support.",
    Fault.SEVERAL_FACES: "Unsure which face is the patient's. Choose it on this bed's page.",
    Fault.NOT_THE_PATIENT: "This may be someone else. Check, then choose the face or Admit.",
    Fault.CAMERA_SILENT: "Nothing from the camera. Check its cable.",
    Fault.FROZEN: "The picture is frozen. Switch the monitor off and on.",
    Fault.SENSOR_SILENT: "Nothing from the {sensor} sensor. Check its cable.",
    Fault.GAPS: "The {sensor} signal keeps dropping. Check its cable.",
    Fault.FLAT: "The {sensor} signal is flat. Check the electrodes are on.",
    Fault.RAILED: "The {sensor} signal is off the scale. Renew the electrodes.",
    Fault.LEAD_OFF: "One {sensor} lead is off. Put it back on.",
    Fault.LOOSE: "One {sensor} electrode is loose. Press it down, or renew it.",
    Fault.MOTION: "Movement upsets the signal. Check the patient, and secure the leads.",
    Fault.HUM: "Electrical noise. Move the {sensor} leads away from power cables.",
    Fault.NO_BEATS: "No heartbeat found. Check the patient now, then the ECG leads.",
    Fault.LOW_RATE: "The {sensor} sensor is set too slow. Call support.",
    Fault.CANNOT_ALERT: f"These sensors cannot raise a pain alarm. {_OWN_ROUNDS}",
    Fault.NO_MODEL: f"No model suits this patient and these sensors. {_OWN_ROUNDS}",
    Fault.SUSPECT_BASELINE: "The baseline looks like pain. Assess, then confirm or reset it.",
    Fault.SILENT_STUDY: f"In a silent study the result is hidden. {_OWN_ROUNDS}",
}
# Technical alarms that are not about the sensors, by their `cause`.
_ADVICE_BY_CAUSE = {
    "baseline": ADVICE[Fault.SUSPECT_BASELINE],
    "delivery": "This bed's alarms are held up. Check the patient, then its network cable.",
    "recording": "The study's recording has stopped. Tell the study's lead.",
    "storage": "The monitor cannot save its alarms. Call support.",
}


def fault_advice(reason: str, sensors: Mapping[Sensor, str]) -> str:
    """A bed may be newer than the ward, so a reason that is not known here is passed on."""
    if reason not in ADVICE:
        return f"{sentence(reason).rstrip('.')}. {_CALL_SUPPORT}"
    faulty = (SENSOR_WORDS[sensor] for sensor, state in sensors.items() if state == reason)
    return ADVICE[reason].format(sensor=next(faulty, "body"))


def alarm_advice(cause: str, reason: str, sensors: Mapping[Sensor, str]) -> str:
    fault = reason.rpartition(": ")[2]  # as in "cannot watch for pain: no face"
    known = fault if fault in ADVICE else reason or "technical fault"
    return _ADVICE_BY_CAUSE.get(cause) or fault_advice(known, sensors)
