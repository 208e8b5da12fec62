"""Lines of the board's header, by the kernel's GPIO device: Pi and Jetson alike."""

import contextlib
import fcntl
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

DEVICES = Path("/dev")
MAX_EVENTS = 16  # the kernel's queue for one line
ORIN_LABEL = "tegra234-gpio"
# A chip's number depends on the kernel: a Pi 5's header has been 4, and 0.
HEADER_LABELS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835", ORIN_LABEL, "tegra194-gpio")
PI_LINES = range(28)
ORIN_HINT = "on an Orin Nano, header pins 11, 13 and 15 are lines 112, 122 and 85"
_GET_CHIP_INFO = 0x8044B401
_CHIP_INFO = struct.Struct("32s32sI")  # name, label, number of lines


class PinError(Exception):
    """A line cannot be used for now. The message names it and the cause."""


def chip_label(chip: Path) -> str | None:
    info = bytearray(_CHIP_INFO.size)
    try:
        with chip.open("rb", buffering=0) as device:
            fcntl.ioctl(device.fileno(), _GET_CHIP_INFO, info)
    except OSError:
        return None
    return _CHIP_INFO.unpack(info)[1].partition(b"\0")[0].decode()


def header_chip(configured: str | None) -> Path:
    if configured is not None:
        return Path(configured)
    known = (c for c in sorted(DEVICES.glob("gpiochip*")) if chip_label(c) in HEADER_LABELS)
    return next(known, DEVICES / "gpiochip0")


class _Line:
    """Opened at first use, and again after each failure."""

    def __init__(self, chip: str | None, pin: int, direction: str, **options: str) -> None:
        self._chip, self._pin, self._direction, self._options = chip, pin, direction, options
        self._gpio: Any = None

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            if self._gpio is None:
                self._open()
            yield self._gpio
        except OSError as error:
            self._gpio = None  # which closes it
            raise PinError(f"{self._path}: line {self._pin}: {error.strerror}") from None

    def _open(self) -> None:
        from periphery import GPIO

        self._path = header_chip(self._chip)
        if self._pin in PI_LINES and chip_label(self._path) == ORIN_LABEL:
            # The kernel would grant it, and it would be some other part of the board.
            raise PinError(f"{self._path}: line {self._pin} is not on the header: {ORIN_HINT}")
        self._gpio = GPIO(
            str(self._path), self._pin, self._direction, label="dolor", **self._options
        )

    def close(self) -> None:
        if self._gpio is not None:
            self._gpio.close()


class OutputPin(_Line):
    """Starts low and is left low."""

    def __init__(self, chip: str | None, pin: int) -> None:
        super().__init__(chip, pin, "low")
        self.is_high = False

    def set(self, high: bool) -> None:
        was_high, self.is_high = self.is_high, False  # a line that fails is opened low again
        with self._opened() as gpio:
            if high != was_high:
                gpio.write(high)
        self.is_high = high

    def close(self) -> None:
        if self.is_high:
            with contextlib.suppress(PinError):
                self.set(False)
        super().close()


class InputPin(_Line):
    """Watches for rises too, because a loose ECG lead can toggle its pin at the mains' rate."""

    def __init__(self, chip: str | None, pin: int, bias: str = "default") -> None:
        super().__init__(chip, pin, "in", edge="rising", bias=bias)

    def is_high(self) -> bool:
        with self._opened() as gpio:
            return gpio.read()

    def was_high(self) -> bool:
        """Say whether the pin has been high since the last call."""
        with self._opened() as gpio:
            rises = 0
            while rises < MAX_EVENTS and gpio.poll(0):
                gpio.read_event()
                rises += 1
            return rises > 0 or gpio.read()
