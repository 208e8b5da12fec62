"""All that a nurse is told about a bed, and how urgent it is."""

from msgspec import Struct

from dolor.core.profiles import PROFILES
from dolor.core.records import is_watching
from dolor.protocol.messages import AssessmentMessage
from dolor_ward import verdicts
from dolor_ward.advice import SENSOR_WORDS, alarm_advice
from dolor_ward.beds import BedState
from dolor_ward.clocks import Now
from dolor_ward.outages import Outage
from dolor_ward.rows import Alert
from dolor_ward.verdicts import Verdict
from dolor_ward.words import clock, countdown, duration, sentence

# The order of the board. Whatever waits for an answer is in one of the first four.
PLACES = (
    *("medium", "low", "technical", "silent"),
    *("watch", "off", "unsure", "held", "study", "quiet", "empty"),
)
MAX_DETAIL_CHARACTERS = 160
BRIEF_LOSS_S = 15
Sounds = dict[str, tuple[str, bool]]  # a new key sounds; each has its kind, and if it repeats


class AlarmRow(Struct):
    """The unanswered alarms of one kind, which one tap acknowledges."""

    kind: str
    text: str
    ids: list[str]


class Tile(Struct):
    name: str
    place: str
    rank: tuple[int, float]
    tone: str
    icon: str
    headline: str
    detail: str = ""
    age: str = ""
    study: str = ""  # a band across the tile
    flags: list[str] = []
    alarms: list[AlarmRow] = []
    trend: str = ""
    sensors: list[tuple[str, str]] = []  # words, and "fault", "used" or "spare"
    vitals: str = ""
    modes: list[str] = []  # which controls the bed's page offers
    revision: int = 0
    sounds: Sounds = {}


def tile_of(bed: BedState, now: Now, outage: Outage | None = None) -> Tile:
    seen = None if bed.is_silent(now) else bed.assessment
    waiting = sorted((a for a in bed.alerts.values() if a.waiting), key=lambda a: a.waiting_since)
    monitor = (
        verdicts.monitor_verdict(bed, seen) if seen else verdicts.unheard_verdict(bed, outage, now)
    )
    task = verdicts.task_verdict(bed, seen, now) if seen else None
    verdict = verdicts.alarm_verdict(waiting, seen) or task or monitor
    doubts = _doubts(bed, seen, now)
    flags = [*_hidden(verdict, monitor, seen), *_timers(bed, seen, verdict), *doubts]
    rows = _alarm_rows(waiting, verdict, now)
    if outage and outage.rings:
        rows.append(AlarmRow("outage", "Not monitored" if rows else "Not answered", [bed.id]))
    place = _place(bed, seen, verdict, waiting, now)
    detail = verdict.detail.strip() or next(filter(None, doubts.values()), "")
    in_study = bed.assessment is not None and bed.assessment.silent
    return Tile(
        bed.name,
        place,
        (PLACES.index(place), waiting[0].waiting_since if waiting else -len(rows)),
        "caveat" if verdict.tone == "quiet" and flags else verdict.tone,
        verdict.icon,
        verdict.headline,
        detail[:MAX_DETAIL_CHARACTERS],
        age=_age(bed, now),
        study="Silent study: no pain alarms" if in_study else "",
        flags=flags,
        alarms=rows,
        trend=bed.trend.codes(now.wall, bed.stay.began),
        sensors=_sensors(seen) if seen else [],
        vitals=_vitals(seen) if seen and not in_study else "",
        modes=_modes(seen),
        revision=bed.revision,
        sounds=_sounds(bed, waiting, seen, outage),
    )


def failed_tile(bed: BedState) -> Tile:
    """For a bed that `tile_of` fails on, so that it does not take the whole board with it."""
    detail = "The ward cannot show this bed. Check the patient, and call support."
    rank, sounds = (PLACES.index("silent"), 0), {f"{bed.id} failed": ("technical", True)}
    return Tile(bed.name, "silent", rank, "silent", "silent", "Not shown", detail, sounds=sounds)


def _place(
    bed: BedState, seen: AssessmentMessage | None, verdict: Verdict, waiting: list[Alert], now: Now
) -> str:
    if seen is None:
        if waiting and verdict.tone in ("silent", "off"):
            return "technical"
        return "watch" if verdict.tone == "off" and verdicts.open_episode(bed) else verdict.tone
    # A passing grimace or a hand over the face shows at once, but does not shuffle the beds.
    brief_loss = verdict.tone == "unsure" and now.steady - bed.assessed_steady < BRIEF_LOSS_S
    if brief_loss or verdict.headline == verdicts.BRIEF_SIGNS.headline:
        return "held" if seen.care_left_s or seen.pause_left_s else "quiet"
    return verdict.tone


def _hidden(verdict: Verdict, monitor: Verdict, seen: AssessmentMessage | None) -> list[str]:
    """The monitor's view, where the headline is something else and does not imply it."""
    if verdict is monitor:
        return []
    is_pain_alarm = verdict.tone in ("medium", "low")
    if monitor.tone == "unsure" and verdict.tone != "technical":
        cause = f": {seen.reason[:40]}" if seen and seen.reason and not seen.silent else ""
        return [monitor.headline + cause]
    if monitor.tone == "watch" and verdict.tone == "technical":
        return ["Now: signs of pain" if seen and seen.state == "pain_signs" else monitor.headline]
    if seen is None or (monitor.tone == "quiet" and is_pain_alarm):
        return [f"Now: {monitor.headline.lower()}"]
    return []


def _timers(bed: BedState, seen: AssessmentMessage | None, verdict: Verdict) -> list[str]:
    flags = []
    if seen and seen.care_left_s and not verdict.headline.startswith("Care mode"):
        flags.append(f"Care mode, {countdown(seen.care_left_s)} left")
    if seen and seen.pause_left_s:
        flags.append(f"Paused, {countdown(seen.pause_left_s)} left")
    if verdict.tone in ("technical", "silent", "off") and verdicts.open_episode(bed):
        flags.append("Recent signs of pain")
    if bed.chart.to_reassess and (due := bed.chart.reassess_at):
        flags.append(f"{bed.chart.to_reassess.title}; reassess at {clock(due)}")
    return flags


def _doubts(bed: BedState, seen: AssessmentMessage | None, now: Now) -> dict[str, str]:
    """Each reason to doubt the monitor, with what to do about it."""
    doubts = {}
    if seen:
        if seen.face_unsettled:
            doubts["Face unsettled"] = "Choose the patient's face on this bed's page."
        if not seen.intended:
            scale = PROFILES[seen.profile].scale
            doubts[f"Model not meant for: {seen.profile}"] = f"Keep assessing with {scale}."
        if seen.baseline == "unconfirmed" and not seen.silent:
            doubts["Baseline unconfirmed"] = "Confirm it if the patient was comfortable."
        elif seen.baseline == "learning" and is_watching(seen):
            doubts["No baseline yet"] = "Until it has one, it may miss more."
        for alert in bed.open_alerts():
            if alert.kind == "technical" and not alert.waiting and alert.cause != "sensors":
                words = sentence(alert.why.partition(": ")[0][:60] or "technical fault")
                doubts[words] = alarm_advice(alert.cause, alert.why, seen.sensors)
    if bed.is_garbled(now):
        doubts["Sent something unreadable"] = "Call support if it goes on."
    return doubts


def _sounds(
    bed: BedState, waiting: list[Alert], seen: AssessmentMessage | None, outage: Outage | None
) -> Sounds:
    sounds: Sounds = {
        f"{alert.id} {alert.answered} {alert.overdue}": (
            "technical" if alert.kind != "pain" else "medium" if alert.overdue else "low",
            not (alert.paused and seen),
        )
        for alert in waiting
    }
    if outage and outage.rings:
        sounds[f"{bed.id} silent"] = "technical", True
    return sounds


def _alarm_rows(waiting: list[Alert], verdict: Verdict, now: Now) -> list[AlarmRow]:
    rows = []
    for kind, tones in (("pain", ("medium", "low")), ("technical", ("technical",))):
        if alerts := [alert for alert in waiting if alert.kind == kind]:
            text = f"Waiting {duration(now.wall - alerts[0].waiting_since)}"
            if len(alerts) > 1:
                text += f", {len(alerts)} alarms"
            if verdict.tone not in tones:
                text = f"Technical: {alerts[-1].why.removeprefix('cannot watch for pain: ')}"
            rows.append(AlarmRow(kind, text, [alert.id for alert in alerts]))
    return rows


def _sensors(seen: AssessmentMessage) -> list[tuple[str, str]]:
    """No ticks: beside the word "face", one would read as a face that looks well."""
    items = [
        (sentence(f"{SENSOR_WORDS[sensor]}: {state[:40]}"), "fault")
        for sensor, state in seen.sensors.items()
        if state != "ok"
    ]
    working = [sensor for sensor, state in seen.sensors.items() if state == "ok"]
    for kind, lead, used in (("used", "Using", True), ("spare", "Working, not scored:", False)):
        if names := [SENSOR_WORDS[s] for s in working if (s in seen.used) == used]:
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
    source = "simulated," if bed.assessment and bed.assessment.simulated else "data"
    return f"{source} {duration(max(now.steady - bed.heard_steady, 1))} old"
