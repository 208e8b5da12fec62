"""ADS1x15 chips behind the kernel's I2C ioctls, so that the real smbus2 and driver run on them."""

import errno
import os
from collections.abc import Callable

I2C_SLAVE, I2C_FUNCS, I2C_RDWR, I2C_SMBUS = 0x703, 0x705, 0x707, 0x720
SMBUS_BYTE, SMBUS_I2C_BLOCK = 1, 8
POWER_ON = (0, 0x8583, 0x8000, 0x7FFF)
RANGES_V = (6.144, 4.096, 2.048, 1.024, 0.512, 0.256, 0.256, 0.256)
RATES_HZ = {
    16: (8, 16, 32, 64, 128, 250, 475, 860),
    12: (128, 250, 490, 920, 1600, 2400, 3300, 3300),
}


class Chip:
    """`inputs` gives each AIN pin's volts at a time. `speed` is its oscillator's error."""

    def __init__(self, inputs: dict[int, Callable[[float], float]], bits=16, speed=1.0) -> None:
        self.inputs, self.bits, self.speed = inputs, bits, speed
        self.error: int | None = None  # the errno of every transfer
        self.brown_out()

    def brown_out(self) -> None:
        self.registers = list(POWER_ON)
        self.pointer = 0
        self.started_s = 0.0  # of the first conversion under the present configuration

    def write(self, content: bytes, now_s: float) -> None:
        self.pointer = content[0] & 3
        if len(content) == 3 and self.pointer:
            if self.pointer == 1:
                self._convert(now_s)
                # A conversion under way ends first, with the old settings.
                left_s = (self.started_s - now_s) % self._period_s()
                self.started_s = now_s + (left_s if self._is_continuous() else 0)
            self.registers[self.pointer] = int.from_bytes(content[1:], "big")

    def read(self, now_s: float) -> bytes:
        self._convert(now_s)
        word = self.registers[self.pointer]
        if self.pointer == 1:
            word = word & 0x7FFF if self._is_continuous() else word | 0x8000
        return word.to_bytes(2, "big")

    def _is_continuous(self) -> bool:
        return not self.registers[1] & 0x100

    def _period_s(self) -> float:
        return 1 / (RATES_HZ[self.bits][self.registers[1] >> 5 & 7] * self.speed)

    def _convert(self, now_s: float) -> None:
        config, period_s = self.registers[1], self._period_s()
        finished = (now_s - self.started_s) // period_s
        if self._is_continuous() and finished >= 1:
            source = self.inputs.get((config >> 12 & 7) - 4)
            volts = source(self.started_s + finished * period_s) if source else 0.0
            code = min(max(round(volts / RANGES_V[config >> 9 & 7] * 32768), -32768), 32767)
            self.registers[0] = code & (0xFFFF if self.bits == 16 else 0xFFF0)


class Bus:
    """Behaves as a Pi 4's controller does. Put `ioctl` in place of `fcntl.ioctl`."""

    def __init__(self, chips: dict[int, Chip], clock: Callable[[], float]) -> None:
        self.chips, self.clock = chips, clock
        self._address = 0

    def ioctl(self, descriptor: int, request: int, argument):
        if request == I2C_RDWR:
            messages = argument.msgs[: argument.nmsgs]
            if any(message.flags & 1 for message in messages[:-1]):
                raise OSError(errno.EOPNOTSUPP, os.strerror(errno.EOPNOTSUPP))
            for message in messages:
                chip = self._answering(message.addr)
                if message.flags & 1:
                    message.buf[0], message.buf[1] = chip.read(self.clock())
                else:
                    chip.write(bytes(message), self.clock())
        elif request == I2C_SMBUS:
            assert argument.size in (SMBUS_BYTE, SMBUS_I2C_BLOCK)
            chip, block = self._answering(self._address), argument.data.contents.block
            writes_block = argument.size == SMBUS_I2C_BLOCK and not argument.read_write
            content = block[1 : 1 + block[0]] if writes_block else []
            chip.write(bytes([argument.command, *content]), self.clock())
            if argument.read_write:
                block[1:3] = list(chip.read(self.clock()))
        elif request == I2C_SLAVE:
            self._address = argument
        else:
            assert request == I2C_FUNCS
            argument.value = 0x0EFF0009

    def _answering(self, address: int) -> Chip:
        error = self.chips[address].error if address in self.chips else errno.EREMOTEIO
        if error:
            raise OSError(error, os.strerror(error))
        return self.chips[address]
