"""A GPIO chip behind the kernel's version 2 ioctls. Put `ioctl` in place of `fcntl.ioctl`."""

import os
import struct
from pathlib import Path

GET_CHIP_INFO, GET_LINE, GET_VALUES, SET_VALUES = 0x8044B401, 0xC250B407, 0xC010B40E, 0xC010B40F
OUTPUT_FLAG = 1 << 3


class GpioChip:
    """Any file will do for its device, and what the file holds is its label.

    As on a Pi, an output keeps its level when it is closed.
    """

    def __init__(self) -> None:
        self.levels: dict[int, list[int]] = {}  # each line's, in order
        self.opened_on: dict[int, str] = {}
        self._line_of: dict[int, int] = {}
        self._events: dict[int, int] = {}

    def drive(self, line: int, level: int) -> None:
        if level > self.levels[line][-1]:
            os.write(self._events[line], struct.pack("QIIII24x", 0, 1, line, 0, 0))
        self.levels[line].append(level)

    def ioctl(self, descriptor: int, request: int, argument) -> None:
        if request == GET_CHIP_INFO:
            struct.pack_into("32s", argument, 32, os.pread(descriptor, 31, 0))
        elif request == GET_LINE:
            line = argument.offsets[0]
            argument.fd, self._events[line] = os.pipe()
            self._line_of[argument.fd] = line
            self.opened_on[line] = Path(f"/proc/self/fd/{descriptor}").readlink().name
            if argument.config.flags & OUTPUT_FLAG:
                self.levels.setdefault(line, []).append(argument.config.attrs[0].attr.data.values)
            self.levels.setdefault(line, [0])
        elif request == GET_VALUES:
            argument.bits = self.levels[self._line_of[descriptor]][-1]
        else:
            assert request == SET_VALUES
            self.levels[self._line_of[descriptor]].append(argument.bits)
