"""A replay in a few lines, for people. It keeps counts only, so its memory is fixed."""

from collections import Counter

from dolor.core.records import Sensor, State
from dolor.protocol.messages import AlertMessage, BedMessage, StatusMessage

STATE_NAMES: dict[State, str] = {
    "calibrating": "calibrating",
    "no_signs": "no signs",
    "pain_signs": "pain signs",
    "care": "care",
    "cannot_assess": "cannot assess",
}
UNIT_LABELS = {
    "AU01": "inner brow up",
    "AU02": "outer brow up",
    "AU04": "brow down",
    "AU05": "upper lid up",
    "AU06": "cheek up",
    "AU07": "lids tight",
    "AU09": "nose wrinkled",
    "AU10": "upper lip up",
    "AU12": "lip corners up",
    "AU15": "lip corners down",
    "AU18": "lips puckered",
    "AU20": "lips stretched",
    "AU24": "lips pressed",
    "AU25": "lips apart",
    "AU26": "jaw dropped",
    "AU43": "eyes shut",
    "pspi": "pain index",
}
FULL_SCALE = {"AU43": 1.0, "pspi": 16.0}  # the other units run to 5
_REASONS_SHOWN = 3


def clock(time_s: float) -> str:
    hours, rest = divmod(int(time_s), 3600)
    minutes, seconds = divmod(rest, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def alert_line(alert: AlertMessage) -> str:
    return f"{clock(alert.time):>7}  {alert.kind} alert {alert.event}: {alert.reason}"


class Summary:
    def __init__(self) -> None:
        self._states: Counter[State] = Counter()
        self._reasons: Counter[str] = Counter()
        self._sensors: dict[Sensor, Counter[str]] = {}
        self._raised: Counter[str] = Counter()
        self._any_alert = False
        self._highest = (-1.0, 0.0)  # score and time
        self._could_alert = 0

    def add(self, message: BedMessage) -> None:
        if isinstance(message, AlertMessage):
            self._any_alert = True
            self._raised[message.kind] += message.event == "raised"
            return
        self._states[message.state] += 1
        self._could_alert += message.can_alert and message.score is not None
        if message.state == "cannot_assess" and message.reason:
            self._reasons[message.reason] += 1
        for sensor, status in message.sensors.items():
            self._sensors.setdefault(sensor, Counter())[status] += 1
        if message.score is not None and message.score > self._highest[0]:
            self._highest = message.score, message.time

    def text(self, last: StatusMessage) -> str:
        total = self._states.total()
        validated = "" if last.validated else ", for which it is not validated"
        lines = [""] * self._any_alert
        lines += [f"Replayed {clock(total)} with model {last.model}"]
        lines[-1] += f", profile {last.profile}{validated}."
        for state, name in STATE_NAMES.items():
            if count := self._states[state]:
                lines.append(f"  {name:<14}{clock(count):>8}  {count / total:4.0%}")
        lines += [
            f"    {clock(count)} of it: {reason}"
            for reason, count in self._reasons.most_common(_REASONS_SHOWN)
        ]
        for sensor, statuses in self._sensors.items():
            shares = (f"{s} {n / total:.0%}" for s, n in statuses.most_common(_REASONS_SHOWN))
            lines.append(f"Sensor {sensor}: {', '.join(shares)}")
        if (score := self._highest[0]) >= 0:
            lines.append(f"Highest score: {score:.2f} at {clock(self._highest[1])}")
        lines.append(f"Alerts: {self._raised['pain']} pain, {self._raised['technical']} technical")
        if not self._could_alert:
            lines.append("No pain alert was possible at any time, so this says nothing about pain.")
        return "\n".join(lines)
