"""The alarm light and the ECG's lead-off pins, by the kernel's GPIO device: Pi and Jetson alike."""

import contextlib
from collections.abc import Iterator
from typing import Any

MAX_EVENTS = 16  # the kernel's queue for one line


class PinError(Exception):
    """A line cannot be used for now. The message names it and the cause."""


class _Line:
    """Opened at first use, and again after each failure."""

    def __init__(self, chip: str, pin: int, direction: str, edge: str) -> None:
        self._chip, self._pin, self._direction, self._edge = chip, pin, direction, edge
        self._gpio: Any = None

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        from periphery import GPIO

        try:
            if self._gpio is None:
                self._gpio = GPIO(
                    self._chip, self._pin, self._direction, edge=self._edge, label="dolor"
                )
            yield self._gpio
        except OSError as error:
            self._gpio = None  # which closes it
            raise PinError(f"{self._chip}: line {self._pin}: {error.strerror}") from None

    def close(self) -> None:
        if self._gpio is not None:
            self._gpio.close()


class AlarmLight(_Line):
    """While on, it changes at each call, so that a light flashes and a buzzer beeps."""

    def __init__(self, chip: str, pin: int) -> None:
        super().__init__(chip, pin, "low", "none")
        self._lit = False

    def show(self, on: bool) -> None:
        with self._opened() as gpio:
            if on or self._lit:
                self._lit = not self._lit
                gpio.write(self._lit)

    def close(self) -> None:
        with contextlib.suppress(PinError):
            self.show(False)
        super().close()


class LeadOffPin(_Line):
    """Watches for rises too, because a loose lead can toggle the pin at the mains' rate."""

    def __init__(self, chip: str, pin: int) -> None:
        super().__init__(chip, pin, "in", "rising")

    def was_high(self) -> bool:
        """Say whether the pin has been high since the last call."""
        with self._opened() as gpio:
            rises = 0
            while rises < MAX_EVENTS and gpio.poll(0):
                gpio.read_event()
                rises += 1
            return rises > 0 or gpio.read()
