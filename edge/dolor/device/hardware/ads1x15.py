"""ADS1115 and ADS1015 converters, and the process that polls them. It imports no numpy."""

import contextlib
import ctypes
import fcntl
import itertools
import os
import struct
import time
from array import array
from collections.abc import Callable, Iterator
from typing import Any

from smbus2 import SMBus, i2c_msg
from smbus2.smbus2 import I2C_RDWR, i2c_rdwr_ioctl_data

from dolor.device.hardware import wire

CONVERSION, CONFIG = 0, 1
CONVERTING_BIT = 0x8000
RATES_HZ = {
    "ads1115": (8, 16, 32, 64, 128, 250, 475, 860),
    "ads1015": (128, 250, 490, 920, 1600, 2400, 3300, 3300),
}
RATE_CODE = {"ads1115": 7, "ads1015": 3}
# For a slow signal the ADS1115 averages. The ADS1015 needs its noise, to blur its coarse steps.
SLOW_RATE_CODE = {"ads1115": 4, "ads1015": 3}
VOLTS_PER_CODE = 4.096 / 32768
SLOWEST_CLOCK = 0.9
FIRST_RETRY_S = 0.004
LONGEST_RETRY_S = 4.0  # a chip that times out holds up the whole bus at each try
TROUBLE_AFTER_S = 0.75  # two batches: a brown-out costs one


class Converter:
    """One chip in continuous mode, on one input.

    A chip that browns out answers with zeros and no error. Readings are therefore held until the
    configuration has been read back after them.
    """

    def __init__(
        self,
        bus: SMBus,
        kind: str,
        address: int,
        input_number: int,
        is_slow: bool,
        clock: Callable[[], float],
    ) -> None:
        assert bus.fd is not None
        self._bus, self._descriptor = bus, bus.fd
        self._clock = clock
        self._address = address
        self._rates_hz = RATES_HZ[kind]
        # Against ground, ±4.096 V, continuous, comparator off.
        rate_code = (SLOW_RATE_CODE if is_slow else RATE_CODE)[kind]
        self._config = (4 + input_number) << 12 | 1 << 9 | rate_code << 5 | 3
        # Built once: `SMBus.i2c_rdwr` would spend most of this process's time building it anew.
        self._message = i2c_msg.read(address, 2)
        self._request = i2c_rdwr_ioctl_data.create(self._message)  # type: ignore[arg-type]
        self._word = ctypes.cast(self._message.buf, ctypes.POINTER(ctypes.c_char * 2)).contents
        self._unverified_s: list[float] = []
        self._unverified_words = bytearray()
        self._verified = array("d")
        self._running = False
        self._resume_s = 0.0
        self._retry_s = FIRST_RETRY_S
        self._good_s: float | None = None
        self._cause = "no answer"

    def poll(self) -> None:
        now_s = self._clock()
        if now_s < self._resume_s:
            return
        if not self._running:
            self._verify()
            return
        try:
            fcntl.ioctl(self._descriptor, I2C_RDWR, self._request)  # the pointer stays where it is
        except OSError as error:
            self._fail(error)
            return
        self._unverified_s.append(now_s)
        self._unverified_words += self._word

    def take(self) -> "array[float]":
        """Return the (time_s, volts) pairs that are now known to be good."""
        now_s = self._clock()
        if self._running and now_s >= self._resume_s:
            self._verify()
        taken, self._verified = self._verified, array("d")
        if taken:
            self._retry_s = FIRST_RETRY_S
        if taken or self._good_s is None:
            self._good_s = now_s
        return taken

    def trouble(self) -> str | None:
        stopped = self._good_s is not None and self._clock() - self._good_s >= TROUBLE_AFTER_S
        return self._cause if stopped else None

    def _verify(self) -> None:
        try:
            found = int.from_bytes(self._bus.read_i2c_block_data(self._address, CONFIG, 2), "big")
            if found & ~CONVERTING_BIT == self._config:
                self._verified += self._unverified_readings()
            else:
                self._cause = "the converter keeps losing its settings"
                self._discard()
                self._bus.write_i2c_block_data(
                    self._address, CONFIG, list(self._config.to_bytes(2, "big"))
                )
                # The old input's value lingers until the old conversion and a new one have ended.
                periods_s = sum(1 / self._rates_hz[c >> 5 & 7] for c in (found, self._config))
                self._resume_s = self._clock() + periods_s / SLOWEST_CLOCK
            self._discard()
            self._bus.write_byte(self._address, CONVERSION)
            self._running = True
        except OSError as error:
            self._fail(error)

    def _unverified_readings(self) -> "array[float]":
        codes = struct.unpack(f">{len(self._unverified_s)}h", self._unverified_words)
        readings = [0.0] * (2 * len(codes))
        readings[::2] = self._unverified_s
        # The ADS1015's 12 bits are left-aligned, so the scale is the same.
        readings[1::2] = [code * VOLTS_PER_CODE for code in codes]
        return array("d", readings)

    def _discard(self) -> None:
        del self._unverified_s[:], self._unverified_words[:]

    def _fail(self, error: OSError) -> None:
        self._cause = f"{error.strerror}, errno {error.errno}"
        self._running = False
        self._resume_s = max(self._resume_s, self._clock() + self._retry_s)
        self._retry_s = min(2 * self._retry_s, LONGEST_RETRY_S)


def report(converters: list[Converter]) -> list[wire.Message]:
    messages = []
    for channel, converter in enumerate(converters):
        messages.append(wire.samples(channel, converter.take()))
        if trouble := converter.trouble():
            messages.append(wire.note(channel=channel, trouble=trouble))
    return messages


def schedule(
    bus: SMBus, spec: dict[str, Any], clock: Callable[[], float]
) -> tuple[list[Converter], Iterator[list[Converter]]]:
    """Return the chips, and without end those to read in each round."""
    strides = [stride for _, _, stride, _ in spec["wiring"]]
    converters = [
        Converter(bus, spec["kind"], address, input_number, is_slow, clock)
        for address, input_number, _, is_slow in spec["wiring"]
    ]
    return converters, itertools.cycle(
        [chip for chip, stride in zip(converters, strides, strict=True) if number % stride == 0]
        for number in range(max(strides))
    )


def sample(parent: wire.Parent, spec: dict[str, Any]) -> None:
    bus = SMBus(spec["bus"])
    assert bus.fd is not None
    try:
        # A second reader would move the chips' register pointers under this one.
        fcntl.flock(bus.fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise OSError("in use by another dolor") from None
    with contextlib.suppress(OSError):  # the chips keep no samples, so a late read is a lost one
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    converters, rounds = schedule(bus, spec, parent.now_s)
    period_s, report_s = 1 / spec["reads_per_s"], 0.0
    for due in rounds:
        for converter in due:
            converter.poll()
        now_s = parent.now_s()
        if now_s >= report_s:
            report_s = wire.next_batch_s(now_s)
            parent.send(*report(converters))
            now_s = parent.now_s()
        # In step with the service's grid. It always rests: at this priority it could starve that.
        time.sleep(max(period_s - now_s % period_s, period_s / 8))


if __name__ == "__main__":
    wire.serve(sample)
