"""Times as a nurse reads them, in the server's time zone."""

import time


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
