"""The headline of a bed, in three layers: an unanswered alarm, a nurse's task, the monitor's view.

Each hides the next, and tiles.py puts what is hidden into flags. Calm is the last resort.
"""

import math
from typing import NamedTuple

from dolor.core.faults import Fault
from dolor.core.profiles import PROFILES
from dolor.core.records import is_calm, is_watching
from dolor.protocol.messages import AssessmentMessage
from dolor_ward.advice import ADVICE, alarm_advice, fault_advice
from dolor_ward.beds import BedState
from dolor_ward.clocks import Now
from dolor_ward.outages import Outage, is_empty
from dolor_ward.rows import Alert
from dolor_ward.words import countdown, sentence, when


class Verdict(NamedTuple):
    tone: str  # a look in board.css
    icon: str
    headline: str
    detail: str = ""


BRIEF_SIGNS = Verdict("watch", "signs", "Brief signs of pain")


def alarm_verdict(waiting: list[Alert], seen: AssessmentMessage | None) -> Verdict | None:
    if pain := [alert for alert in waiting if alert.kind == "pain"]:
        newest = pain[-1]
        why = newest.why if newest.active and seen else f"At {when(newest.raised)}: {newest.why}"
        if any(alert.overdue for alert in pain):
            return Verdict("medium", "urgent", "Pain alarm, overdue", sentence(why))
        again = all(alert.answered is not None for alert in pain)
        return Verdict("low", "bell", "Pain alarm, again" if again else "Pain alarm", sentence(why))
    if waiting and seen:
        overdue = ", overdue" * any(alert.overdue for alert in waiting)
        advice = dict.fromkeys(alarm_advice(a.cause, a.why, seen.sensors) for a in waiting)
        return Verdict("technical", "tool", f"Technical alarm{overdue}", " ".join(advice))
    return None


def open_episode(bed: BedState) -> Alert | None:
    return next((a for a in bed.open_alerts() if a.kind == "pain" and a.active), None)


def task_verdict(bed: BedState, seen: AssessmentMessage, now: Now) -> Verdict | None:
    """What a nurse has yet to do. It holds whether or not the face can be seen."""
    assess = f"Assess with {PROFILES[seen.profile].scale}."
    episode, alarm = open_episode(bed), bed.chart.to_assess
    if (episode or seen.in_episode) and not seen.silent:
        headline = "Signs of pain" if seen.state == "pain_signs" else "Recent signs of pain"
        if not (episode and episode.answered):
            return Verdict("watch", "signs", headline, assess)
        return Verdict("watch", "signs", headline, f"{_answer(episode)} {assess if alarm else ''}")
    if alarm and now.wall - (alarm.answered or 0) < 60 * bed.settings.reassess_after_min:
        detail = f"Alarm at {when(alarm.raised)}. {_answer(alarm)} {assess}"
        return Verdict("watch", "signs", "Assess now", detail)
    entry, due = bed.chart.to_reassess, bed.chart.reassess_at
    if entry and due and now.wall >= due:
        return Verdict("watch", "timer", "Reassess now", f"{entry.title} at {when(entry.time)}.")
    if seen.silent and (why := _why_the_study_asks(bed, seen, now)):
        return Verdict("watch", "timer", "Score now", f"{why}. {assess}")
    if entry and entry.reaches_trigger:
        return Verdict("watch", "signs", "Scored as in pain")
    return None


def _why_the_study_asks(bed: BedState, seen: AssessmentMessage, now: Now) -> str | None:
    """Say why a score is due, if one is. Nothing that the model sees has a part in it."""
    if bed.status and not bed.status.occupied:
        return None
    scored = bed.chart.last_score.time if bed.chart.last_score else -math.inf
    if bed.care_changed and scored < bed.care_changed:
        return f"{'During' if seen.care_left_s else 'After'} the procedure"
    is_due = now.wall - scored >= 60 * bed.settings.study_score_every_min
    return "The study's regular score" if is_due else None


def _answer(alarm: Alert) -> str:
    return f"Acknowledged by {alarm.answered_by or 'someone at the bed'}."


def unheard_verdict(bed: BedState, outage: Outage | None, now: Now) -> Verdict:
    if bed.is_contested(now):
        detail = "Two monitors use this bed's name. Check the patient, and call support."
        tone = "off" if outage and not outage.rings else "silent"
        return Verdict(tone, "silent", "Not monitored", detail)
    if outage and outage.answered_by:
        detail = f"Acknowledged by {outage.answered_by}. Assess on your rounds."
        return Verdict("off", "silent", "Not monitored", detail)
    if outage and not outage.rings:
        cause = "The bed is marked empty" if is_empty(bed) else "Never heard from"
        return Verdict(
            "off", "silent", "Not monitored", f"{cause}. Switch its monitor on to use it."
        )
    cause = f"Device offline ({bed.offline})" if bed.offline else "The device is silent"
    detail = f"{cause}. Check the patient, then power and network."
    return Verdict("silent", "silent", "Not monitored", detail)


def monitor_verdict(bed: BedState, seen: AssessmentMessage) -> Verdict:
    if is_empty(bed) and seen.state == "cannot_assess":
        return Verdict("empty", "quiet", "Marked empty", "Discharged, and nobody seen since.")
    if bed.is_behind:
        detail = "The monitor has yet to hear of it. If this lasts, call support."
        return Verdict("unsure", "timer", "Change of patient", detail)
    if seen.silent:
        faults = list(seen.sensors.values())
        if faults and "ok" not in faults:
            return Verdict(
                "unsure", "unsure", "Cannot assess", fault_advice(faults[0], seen.sensors)
            )
        return Verdict("study", "study", "Result hidden", "Assess on your rounds.")
    if seen.state == "calibrating":
        return Verdict("unsure", "timer", "Learning the baseline", "No pain alarms until it has.")
    if seen.state == "care" and seen.can_alert:
        headline = f"Care mode, {countdown(seen.care_left_s)} left"
        return Verdict("held", "timer", headline, "Pain alarms are held.")
    if seen.baseline == "suspect" and seen.can_alert:
        return Verdict("watch", "signs", "May be in pain", ADVICE[Fault.SUSPECT_BASELINE])
    if is_calm(seen):
        paused = Verdict("held", "paused", "Alarms paused")
        return paused if seen.pause_left_s else Verdict("quiet", "quiet", "No signs")
    if is_watching(seen):
        return BRIEF_SIGNS._replace(detail=sentence(", ".join(seen.why)))
    advice = fault_advice(seen.reason or Fault.CANNOT_ALERT, seen.sensors)
    return Verdict("unsure", "unsure", "Cannot assess", advice)
