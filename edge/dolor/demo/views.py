"""Three ways to show the demo: JSON lines, plain lines, and a live screen."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import click
import cv2
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from dolor.core.records import Frame, Image
from dolor.protocol.messages import AlertMessage, AssessmentMessage, BedMessage, encode

TITLE = "dolor demo: a SIMULATED patient"
CAVEAT = "A drawn face shows how dolor works. It is no evidence of accuracy."
_STATES = {
    "calibrating": ("Learning the baseline", "dim"),
    "no_signs": ("No signs", "none"),
    "pain_signs": ("SIGNS OF PAIN", "bold cyan"),
    "care": ("Care in progress", "blue"),
    "cannot_assess": ("CANNOT ASSESS", "bold magenta"),
}
_BARS = "▁▂▃▄▅▆▇█"
_TREND_S = 36
_PICTURE_PX = 26
_ALERT_LINES = 4


class View:
    """Prints each payload as it came."""

    @contextmanager
    def open(self, broker: str) -> Iterator[None]:
        yield

    def show_patient(self, frame: Frame, expression: str) -> None:
        """Take what the camera sees. A subscriber never gets this."""

    def show(self, message: BedMessage) -> None:
        click.echo(encode(message))


class LineView(View):
    """Prints a line for each change, for a pipe or a log."""

    def __init__(self) -> None:
        self._expression = self._state = ""

    @contextmanager
    def open(self, broker: str) -> Iterator[None]:
        click.echo(f"{TITLE}, through the broker at {broker}")
        yield
        click.echo(CAVEAT)

    def show_patient(self, frame: Frame, expression: str) -> None:
        if expression != self._expression:
            self._expression = expression
            click.echo(f"{_clock(frame.time_s)}  (the patient acts: {expression})")

    def show(self, message: BedMessage) -> None:
        if isinstance(message, AlertMessage):
            click.echo(_alert_line(message))
        elif message.state != self._state:
            self._state = message.state
            score = "" if message.score is None else f", score {message.score:.2f}"
            click.echo(f"{_clock(message.time)}  {_state_words(message)}{score}")


class LiveView(View):
    def __init__(self) -> None:
        self._broker = self._expression = ""
        self._picture: Image | None = None
        self._trend: deque[AssessmentMessage] = deque(maxlen=_TREND_S)
        self._alerts: deque[AlertMessage] = deque(maxlen=_ALERT_LINES)

    @contextmanager
    def open(self, broker: str) -> Iterator[None]:
        self._broker = broker
        with Live(get_renderable=self._screen, console=Console(), refresh_per_second=6):
            yield

    def show_patient(self, frame: Frame, expression: str) -> None:
        height, width = frame.luma.shape
        side = height * 2 // 3
        top, left = (height - side) // 2, (width - side) // 2
        middle = frame.luma[top : top + side, left : left + side]
        small = cv2.resize(middle, (_PICTURE_PX, _PICTURE_PX), interpolation=cv2.INTER_AREA)
        self._picture, self._expression = small.astype("uint8"), expression

    def show(self, message: BedMessage) -> None:
        if isinstance(message, AlertMessage):
            self._alerts.append(message)
        else:
            self._trend.append(message)

    def _screen(self) -> RenderableType:
        """Called from rich's own thread, so it works on copies."""
        halves = Table.grid(padding=(0, 2))
        halves.add_column(width=_PICTURE_PX)
        halves.add_row(Text(f"The patient acts: {self._expression}"), "A subscriber receives:")
        halves.add_row(_half_blocks(self._picture), _readings(list(self._trend)))
        alerts = [
            Text(_alert_line(alert), "bold cyan" if alert.event == "raised" else "")
            for alert in list(self._alerts)
        ]
        body = Group(halves, "", *(alerts or [Text("No alerts.", "dim")]))
        return Group(Panel(body, title=TITLE, subtitle=self._broker, width=80), Text(CAVEAT, "dim"))


def _readings(trend: list[AssessmentMessage]) -> RenderableType:
    table = Table.grid(padding=(0, 1))
    if not trend:
        return table
    now = trend[-1]
    bars = Text()
    for past in trend:
        bar = "·" if past.score is None else _BARS[round(past.score * (len(_BARS) - 1))]
        bars.append(bar, _STATES[past.state][1])
    score = "none" if now.score is None else f"{now.score:.2f} (signs from {now.threshold:.2f})"
    rows = {
        "": Text(""),
        "Time": Text(_clock(now.time)),
        "State": Text(_state_words(now), _STATES[now.state][1]),
        "Score": Text(score),
        "Trend": bars,
        "Heart": _vital(now, "heart_rate_bpm", "beats/min", 0),
        "Skin": _vital(now, "skin_conductance_us", "µS", 1),
        "Baseline": Text(now.baseline),
        "Model": Text(now.model),
        "Why": Text(", ".join(now.why)),
    }
    for name, value in rows.items():
        table.add_row(Text(name, "dim"), value)
    return table


def _vital(assessment: AssessmentMessage, name: str, unit: str, digits: int) -> Text:
    value, change = assessment.vitals.get(name), assessment.vitals.get(f"{name}_change")
    against = "" if change is None else f" ({change:+.{digits}f} on baseline)"
    return Text("none" if value is None else f"{value:.{digits}f} {unit}{against}")


def _half_blocks(picture: Image | None) -> Text:
    """Draw two pixels in each character."""
    text = Text()
    if picture is not None:
        for upper_row, lower_row in zip(picture[::2], picture[1::2], strict=True):
            for upper, lower in zip(upper_row, lower_row, strict=True):
                text.append("▀", f"#{f'{upper:02x}' * 3} on #{f'{lower:02x}' * 3}")
            text.append("\n")
        text.rstrip()
    return text


def _state_words(assessment: AssessmentMessage) -> str:
    words = _STATES[assessment.state][0]
    return f"{words}: {assessment.reason}" if assessment.reason else words


def _alert_line(alert: AlertMessage) -> str:
    line = f"{_clock(alert.time)}  {alert.kind.upper()} ALERT {alert.event}"
    if alert.by:
        return f"{line} by {alert.by}"
    return line if alert.event == "cleared" else f"{line} ({alert.priority}): {alert.reason}"


def _clock(time_s: float) -> str:
    return f"{int(time_s // 60)}:{int(time_s % 60):02}"
