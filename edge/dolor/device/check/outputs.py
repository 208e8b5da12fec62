"""Checks of the alarm light and the nurse-call relay. Only the installer can see that they act."""

import contextlib
import time
from collections.abc import Iterator

from dolor.config import Config
from dolor.device.check.findings import GPIO_FIX, Finding
from dolor.device.hardware.gpio import ORIN_LABEL, OutputPin, PinError, chip_label, header_chip

PULSE_S = 1.0
_PINMUX_FIX = (
    "JetPack 6 grants an output and leaves the pin dead until its pinmux makes it one: "
    "if nothing happened, apply a device-tree overlay that does"
)


def check_outputs(config: Config) -> Iterator[Finding]:
    chip = config.device.gpio_chip
    if config.device.alarm_pin is None:
        found = "none, so nothing at the bed shows when alerts are not getting through"
        yield Finding("alarm light", "warn", found, "wire one and set alarm_pin in [device]")
    else:
        yield _pulse("alarm light", chip, config.device.alarm_pin, "it should have lit")
    if (call := config.nurse_call) is not None:
        effect = f"the call should have {'paused' if call.fail_safe else 'sounded'}"
        yield _pulse("nurse call", chip, call.relay_pin, effect)


def _pulse(check: str, chip: str | None, pin: int, effect: str) -> Finding:
    try:
        with contextlib.closing(OutputPin(chip, pin)) as line:
            line.set(True)
            time.sleep(PULSE_S)
    except PinError as error:
        return Finding(check, "fail", str(error), GPIO_FIX)
    found = f"line {pin} was set high for a second: {effect}"
    if chip_label(header_chip(chip)) == ORIN_LABEL:
        return Finding(check, "warn", found, _PINMUX_FIX)
    return Finding(check, "ok", found)
