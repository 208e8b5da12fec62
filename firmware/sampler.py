"""Samples GP26, GP27 and GP28 at 512 Hz and sends them over USB. For MicroPython on a Pico.

The wire format is in docs/device.md; the host's side is dolor/device/hardware/pico.py.
"""

import binascii
import struct
import sys
import time

import machine
import micropython

FORMAT_VERSION = 1
ROWS = 16
HEADER_BYTES = 5
ROW_BYTES = 10
BODY_BYTES = HEADER_BYTES + ROWS * ROW_BYTES
PERIOD_US = 1953  # and one more in every eighth period, which makes 512 Hz exactly
TICK_MASK = (1 << 30) - 1


def run() -> None:
    # Ctrl-C is a byte like any other, and a host that echoes for a moment would send one.
    micropython.kbd_intr(-1)
    first, second, third = (machine.ADC(machine.Pin(pin)) for pin in (26, 27, 28))
    frame = bytearray(BODY_BYTES + 4)
    body = memoryview(frame)[:BODY_BYTES]
    sequence = 0
    due = time.ticks_us()
    while True:
        struct.pack_into("<BBBH", frame, 0, 0xA5, 0x5A, FORMAT_VERSION, sequence)
        for row in range(ROWS):
            # A paced loop, because a Timer's callback is scheduled and can run late.
            due = time.ticks_add(due, PERIOD_US + (row % 8 == 0))
            wait_us = time.ticks_diff(due, time.ticks_us())
            if wait_us > 0:
                time.sleep_us(wait_us)
            elif wait_us < -PERIOD_US:  # a USB write stalled: leave a gap, do not catch up
                due = time.ticks_us()
            struct.pack_into(
                "<IHHH",
                frame,
                HEADER_BYTES + row * ROW_BYTES,
                time.ticks_us() & TICK_MASK,
                first.read_u16(),
                second.read_u16(),
                third.read_u16(),
            )
        struct.pack_into("<I", frame, BODY_BYTES, binascii.crc32(body))
        sys.stdout.buffer.write(frame)
        sequence = (sequence + 1) & 0xFFFF
