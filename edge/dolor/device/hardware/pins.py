"""What shows at the bed without a network: the light, the nurse-call relay and its button.

A Pi keeps a line high after the process that drove it has died. systemd therefore runs
`python -m dolor.device.hardware.pins CONFIG` after every end of the service, to let them go.
"""

import contextlib
import sys
from pathlib import Path

from dolor.config import Config, NurseCallSettings, load_config
from dolor.core.errors import InputError
from dolor.device.hardware.gpio import InputPin, OutputPin, PinError


class AlarmLight(OutputPin):
    def show(self, on: bool) -> None:
        """While on, it changes at each call, so that a light flashes and a buzzer beeps."""
        self.set(on and not self.is_high)


class Relay(OutputPin):
    """Wired to fail safe, the coil holds the contact open, so that anything dead calls."""

    def __init__(self, chip: str | None, settings: NurseCallSettings) -> None:
        super().__init__(chip, settings.relay_pin)
        self._fail_safe = settings.fail_safe

    def call(self, calling: bool) -> None:
        self.set(calling != self._fail_safe)


class AnswerButton(InputPin):
    def __init__(self, chip: str | None, pin: int) -> None:
        super().__init__(chip, pin, bias="pull_down")
        self._looks = (True, True, True)

    def was_pressed(self) -> bool:
        """Ask once a second. Neither a spike nor a button that has stuck answers an alarm."""
        self._looks = (*self._looks[1:], self.is_high())
        return self._looks == (False, True, True)


def release_outputs(config: Config) -> None:
    call = config.nurse_call
    for pin in (call.relay_pin if call else None, config.device.alarm_pin):
        if pin is not None:
            with contextlib.closing(OutputPin(config.device.gpio_chip, pin)) as line:
                line.set(False)


if __name__ == "__main__":
    try:
        release_outputs(load_config(Path(sys.argv[1])))
    except (InputError, PinError) as error:
        sys.exit(str(error))
