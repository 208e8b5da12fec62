"""What a nurse is told about a bed, and how urgent it is. Calm is the last resort."""

import math
from typing import NamedTuple

from msgspec import Struct

from dolor.core.profiles import PROFILES
from dolor.protocol.messages import AssessmentMessage
from dolor_ward.beds import BedState, Now
from dolor_ward.rows import Alert
from dolor_ward.settings import WardSettings
from dolor_ward.words import clock, countdown, duration, when

# Most urgent first. A tone is a look in ward.css.
TONES = ("medium", "low", "silent", "technical", "watch", "unsure", "held", "quiet")
_SENSOR_WORDS = {"face": "camera", "eda": "skin", "ecg": "ECG", "emg": "EMG"}
# The present state is spelled out beside an alarm where the alarm does not imply it.
_STATES_WORTH_A_FLAG = {"pain": ("silent", "unsure", "quiet"), "technical": ("watch",)}
MAX_DETAIL_CHARACTERS = 160
BRIEF_LOSS_S = 15


class Verdict(NamedTuple):
    tone: str
    icon: str
    headline: str
    detail: str = ""


class AlarmRow(Struct):
    """The unanswered alarms of one kind, which one tap acknowledges."""

    kind: str
    text: str
    ids: list[str]


class Tile(Struct):
    name: str
    rank: tuple[int, float]
    tone: str
    icon: str
    headline: str
    detail: str
    age: str
    flags: list[str]
    alarms: list[AlarmRow]
    trend: str
    sensors: list[tuple[str, str]]  # words, and "fault", "used" or "spare"
    vitals: str
    modes: list[str]  # which controls the bed's page offers
    revision: int
    sounds: dict[str, tuple[str, bool]]  # a new key sounds; each has its kind, and if it repeats


def tile_of(bed: BedState, now: Now, settings: WardSettings) -> Tile:
    seen = None if bed.is_silent(now, settings.silent_after_s) else bed.assessment
    waiting = sorted((a for a in bed.alerts.values() if a.waiting), key=lambda a: a.waiting_since)
    current = _current(bed, seen, now, settings)
    alarm = _alarm(waiting, seen)
    verdict, flags = alarm or current, _flags(bed, seen, now, settings)
    kind = "technical" if verdict.tone == "technical" else "pain"
    if alarm and current.tone in _STATES_WORTH_A_FLAG[kind]:
        flags.insert(0, f"Now: {current.headline.lower()}")
    # A passing grimace or a hand over the face shows at once, but does not shuffle the beds.
    passing = verdict.tone == "unsure" and now.steady - bed.assessed_steady < BRIEF_LOSS_S
    place = TONES.index("quiet" if passing else verdict.tone)
    if seen and seen.state == "pain_signs" and verdict.tone in ("held", "quiet"):
        verdict = Verdict("watch", "signs", "Brief signs of pain", ", ".join(seen.why))
    elif verdict.tone == "quiet" and flags:
        verdict = Verdict("caveat", "quiet", "No signs, but")
    return Tile(
        bed.name,
        (place, waiting[0].waiting_since if waiting else 0),
        verdict.tone,
        verdict.icon,
        verdict.headline,
        _sentence(verdict.detail),
        age=_age(bed, now),
        flags=flags,
        alarms=_alarm_rows(waiting, verdict, now),
        trend=bed.trend.codes(now.wall, bed.stay.began),
        sensors=_sensors(seen) if seen else [],
        vitals=_vitals(seen) if seen else "",
        modes=_modes(seen),
        revision=bed.revision,
        sounds=_sounds(bed, waiting, seen),
    )


def _alarm(waiting: list[Alert], seen: AssessmentMessage | None) -> Verdict | None:
    if pain := [alert for alert in waiting if alert.kind == "pain"]:
        newest = pain[-1]
        why = newest.why if newest.active and seen else f"At {when(newest.raised)}: {newest.why}"
        if any(alert.priority == "medium" for alert in pain):
            return Verdict("medium", "urgent", "Pain alarm, overdue", why)
        again = all(alert.answered is not None for alert in pain)
        return Verdict("low", "bell", "Pain alarm, again" if again else "Pain alarm", why)
    if waiting and seen:
        overdue = ", overdue" * any(alert.priority == "medium" for alert in waiting)
        whys = dict.fromkeys(alert.why for alert in waiting)
        return Verdict("technical", "tool", f"Technical alarm{overdue}", "; ".join(whys))
    return None


def _sounds(
    bed: BedState, waiting: list[Alert], seen: AssessmentMessage | None
) -> dict[str, tuple[str, bool]]:
    sounds: dict[str, tuple[str, bool]] = {
        f"{alert.id} {alert.waiting_since} {alert.priority}": (
            alert.priority if alert.kind == "pain" else "technical",
            not (alert.paused and seen),
        )
        for alert in waiting
    }
    if seen is None and bed.assessment is not None:
        sounds[f"{bed.id} silent"] = "technical", False
    return sounds


def _current(
    bed: BedState, seen: AssessmentMessage | None, now: Now, settings: WardSettings
) -> Verdict:
    """The bed as it is now, leaving unanswered alarms aside."""
    if seen is None:
        cause = f"Device offline ({bed.offline})" if bed.offline else "The device is silent"
        return Verdict("silent", "silent", "Not monitored", f"Check the patient. {cause}.")
    episode = next((a for a in bed.open_alerts() if a.kind == "pain" and a.active), None)
    if (episode or seen.in_episode) and seen.state in ("pain_signs", "no_signs"):
        headline = "Signs of pain" if seen.state == "pain_signs" else "Recent signs of pain"
        who = episode and episode.answered_by and f"Acknowledged by {episode.answered_by}. "
        scored = episode and bed.last_score and bed.last_score.time > episode.raised
        prompt = "" if scored else f"Assess with {PROFILES[seen.profile].scale}."
        return Verdict("watch", "signs", headline, (who or "") + prompt)
    if seen.state == "care":
        left = countdown(seen.care_left_s)
        return Verdict("held", "timer", f"Care mode, {left} left", "Pain alarms are held.")
    if (care := bed.to_reassess) and _reassessment_in_s(bed, now, settings) <= 0:
        return Verdict("watch", "timer", "Reassess now", f"{care.title} at {clock(care.time)}")
    if bed.status and not bed.status.occupied and seen.state == "cannot_assess":
        return Verdict("held", "quiet", "Marked empty", "Discharged, and nobody seen since.")
    if seen.state == "calibrating":
        return Verdict("unsure", "timer", "Learning the baseline", "No pain alarms until it has.")
    if seen.baseline == "suspect" and seen.can_alert:
        detail = "The baseline looks like pain. Assess, then confirm or reset it."
        return Verdict("watch", "signs", "May be in pain", detail)
    if seen.state == "cannot_assess" or not seen.can_alert:
        return Verdict("unsure", "unsure", "Cannot assess", seen.reason or "sensors cannot alert")
    if care and care.reaches_trigger:
        return Verdict("watch", "signs", "Scored as in pain", "The monitor itself sees no signs.")
    if seen.pause_left_s > 0:
        return Verdict("held", "paused", "Alarms paused")
    return Verdict("quiet", "quiet", "No signs")


def _reassessment_in_s(bed: BedState, now: Now, settings: WardSettings) -> float:
    care = bed.to_reassess
    if care is None:
        return math.inf
    return care.time + 60 * settings.reassess_after_min - now.wall


def _flags(
    bed: BedState, seen: AssessmentMessage | None, now: Now, settings: WardSettings
) -> list[str]:
    flags = []
    if seen and seen.pause_left_s > 0:
        flags.append(f"Paused, {countdown(seen.pause_left_s)} left")
    if last := bed.assessment:
        if last.baseline != "confirmed" and last.state != "calibrating":
            learning = last.baseline == "learning"
            flags.append("No baseline" if learning else f"Baseline {last.baseline}")
        if not last.validated:
            flags.append(f"Unvalidated: {last.profile}")
    if bed.to_reassess and (left_s := _reassessment_in_s(bed, now, settings)) < math.inf:
        due = clock(now.wall + left_s)
        flags.append(f"{bed.to_reassess.title}; reassess at {due}")
    faults = (a for a in bed.open_alerts() if a.kind == "technical" and not a.waiting)
    flags += dict.fromkeys(_sentence(alert.why or "technical fault") for alert in faults)
    if bed.is_garbled(now):
        flags.append("Sent something unreadable")
    return flags


def _alarm_rows(waiting: list[Alert], verdict: Verdict, now: Now) -> list[AlarmRow]:
    rows = []
    for kind, tones in (("pain", ("medium", "low")), ("technical", ("technical",))):
        if alerts := [alert for alert in waiting if alert.kind == kind]:
            text = f"Waiting {duration(now.wall - alerts[0].waiting_since)}"
            if len(alerts) > 1:
                text += f", {len(alerts)} alarms"
            if verdict.tone not in tones:
                text = f"Technical: {alerts[-1].why}"
            rows.append(AlarmRow(kind, text, [alert.id for alert in alerts]))
    return rows


def _sensors(seen: AssessmentMessage) -> list[tuple[str, str]]:
    """No ticks: beside the word "face", one would read as a face that looks well."""
    items = [
        (_sentence(f"{_SENSOR_WORDS[sensor]}: {state[:40]}"), "fault")
        for sensor, state in seen.sensors.items()
        if state != "ok"
    ]
    working = [sensor for sensor, state in seen.sensors.items() if state == "ok"]
    for kind, lead, used in (("used", "Using", True), ("spare", "Working, not scored:", False)):
        if names := [_SENSOR_WORDS[s] for s in working if (s in seen.used) == used]:
            items.append((f"{lead} {', '.join(names)}", kind))
    return items


def _vitals(seen: AssessmentMessage) -> str:
    profile, parts = PROFILES[seen.profile], []
    if profile.infant and (peaks_per_s := seen.vitals.get("skin_peaks_per_s")) is not None:
        parts.append(f"Skin {peaks_per_s:.2f} peaks/s")
    if (rate_bpm := seen.vitals.get("heart_rate_bpm")) is not None:
        lowest, highest = profile.usual_heart_rate_bpm
        remark = " low" if rate_bpm < lowest else " high" if rate_bpm > highest else ""
        parts.append(f"HR {rate_bpm:.0f}{remark}")
    return " · ".join(parts)


def _modes(seen: AssessmentMessage | None) -> list[str]:
    return [
        "paused" if seen and seen.pause_left_s else "unpaused",
        "care" if seen and seen.care_left_s else "no_care",
        seen.baseline if seen else "unheard",
    ]


def _age(bed: BedState, now: Now) -> str:
    if bed.heard_steady is None:
        return "no data yet"
    simulated = "simulated " if bed.assessment and bed.assessment.simulated else ""
    return f"{simulated}data, {duration(max(now.steady - bed.heard_steady, 1))} old"


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:MAX_DETAIL_CHARACTERS]
