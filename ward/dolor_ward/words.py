"""Text and times as a nurse reads them. Times are in the server's time zone."""

import re
import time

_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def one_line(text: str) -> str:
    """A line break in a name or a note could pass for a header, a segment or another bed."""
    return _BREAKS.sub(" ", text).strip()


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def natural_order(name: str) -> str:
    """Return a sort key that puts Bed 2 before Bed 10, as static/board.js does."""
    return re.sub(r"\d+", lambda number: number[0].zfill(64), name.casefold())


def duration(seconds: float) -> str:
    seconds = max(round(seconds), 0)
    if seconds < 60:
        return f"{seconds} s"
    hours, minutes = divmod(seconds // 60, 60)
    if hours >= 48:
        return f"{hours // 24} days"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def countdown(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(max(round(seconds), 0), 60))


def clock(moment: float) -> str:
    return time.strftime("%H:%M", time.localtime(moment))


def date(moment: float) -> str:
    return time.strftime("%a %d %b %Y, %H:%M %Z", time.localtime(moment))


def when(moment: float) -> str:
    """The time, with its day unless that is today."""
    then = time.localtime(moment)
    return time.strftime("%H:%M" if then[:3] == time.localtime()[:3] else "%d %b %H:%M", then)
