"""Runs the real firmware on MicroPython's unix port, with a `machine` that plays a rig's volts."""

import sys
import time
from array import array

VOLTS_RATE_HZ = 1024
STARTED_US = time.ticks_us()


class ADC:
    def __init__(self, pin):
        name = {26: "eda", 27: "ecg", 28: "emg"}[pin]
        with open(f"{sys.argv[1]}/{name}.volts", "rb") as file:  # noqa: PTH123
            self._volts = array("f", file.read())

    def read_u16(self):
        index = time.ticks_diff(time.ticks_us(), STARTED_US) * VOLTS_RATE_HZ // 1_000_000
        code = min(max(int(self._volts[index % len(self._volts)] / 3.3 * 4096), 0), 4095)
        return code << 4 | code >> 8


class FakeMachine:
    ADC = ADC
    Pin = int


sys.modules["machine"] = FakeMachine
sys.path.insert(0, sys.argv[2])
__import__(sys.argv[3])
if sys.argv[3] == "sampler":  # without main.py's wait
    sys.modules["sampler"].run()
