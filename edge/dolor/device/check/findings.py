"""`dolor check`: findings about a device, each failure with its fix."""

from typing import Literal

import msgspec

STOP_FIRST = "stop the service first (sudo systemctl stop dolor)"
GPIO_FIX = f"{STOP_FIRST}; check gpio_chip and the pin with gpioinfo, and the user's gpio group"


class Finding(msgspec.Struct, frozen=True):
    check: str
    verdict: Literal["ok", "warn", "fail"]
    found: str
    fix: str | None = None


def judge(
    check: str, good: bool, found: str, fix: str, otherwise: Literal["warn", "fail"] = "fail"
) -> Finding:
    return Finding(check, "ok", found) if good else Finding(check, otherwise, found, fix)
