"""The host's side of `firmware/sampler.py`, and the process that reads it. It imports no numpy."""

import struct
import zlib
from array import array
from typing import Any

import serial

from dolor.device.hardware import wire
from dolor.device.hardware.clocksync import TICK_PERIOD_US, ClockSync

SYNC = b"\xa5\x5a"
FORMAT_VERSION = 1
HEADER = struct.Struct("<2sBH")  # sync, version, sequence
ROW = struct.Struct("<IHHH")  # tick in microseconds, GP26, GP27, GP28
ROWS = 16
BODY_BYTES = HEADER.size + ROWS * ROW.size
FRAME_BYTES = BODY_BYTES + 4  # and a CRC-32
VOLTS_PER_CODE = 3.3 / 65535
SETTLE_S = 0.3  # old bytes arrive first on opening; the clock needs fresh ones

Rows = list[tuple[int, ...]]


class Deframer:
    """Finds whole frames in a stream that may start anywhere, lose bytes or gain them."""

    def __init__(self) -> None:
        self.lost_frames = 0
        self._bytes = bytearray()
        self._sequence: int | None = None

    def feed(self, content: bytes) -> list[Rows]:
        self._bytes += content
        frames = []
        while (start := self._bytes.find(SYNC)) >= 0 and len(self._bytes) - start >= FRAME_BYTES:
            frame = self._bytes[start : start + FRAME_BYTES]
            if zlib.crc32(frame[:BODY_BYTES]) == int.from_bytes(frame[BODY_BYTES:], "little"):
                frames.append(self._unpack(frame))
                del self._bytes[: start + FRAME_BYTES]
            else:
                del self._bytes[: start + 1]
        del self._bytes[: 1 - FRAME_BYTES]
        return frames

    def _unpack(self, frame: bytearray) -> Rows:
        _, version, sequence = HEADER.unpack_from(frame)
        if version != FORMAT_VERSION:
            raise ValueError(f"the firmware sends format {version}, not {FORMAT_VERSION}: flash it")
        if self._sequence is not None:
            self.lost_frames += (sequence - self._sequence - 1) % 0x10000
        self._sequence = sequence
        return list(ROW.iter_unpack(frame[HEADER.size : BODY_BYTES]))


def sample(parent: wire.Parent, spec: dict[str, Any]) -> None:
    port = serial.Serial(spec["port"], timeout=1, exclusive=True)  # raw, without echo
    deframer, clock = Deframer(), ClockSync()
    batches = [array("d") for _ in spec["inputs"]]
    settled_s = parent.now_s() + SETTLE_S
    report_s = settled_s
    while True:
        frames = deframer.feed(port.read(max(port.in_waiting, FRAME_BYTES)))
        now_s = parent.now_s()
        if now_s < settled_s:
            deframer.lost_frames, clock = 0, ClockSync()
        elif frames:
            newest_us = frames[-1][-1][0]
            newest_s = clock.observe(newest_us, now_s)
            for tick_us, *codes in (row for rows in frames for row in rows):
                time_s = newest_s - (newest_us - tick_us) % TICK_PERIOD_US / 1e6
                for batch, number in zip(batches, spec["inputs"], strict=True):
                    batch.extend((time_s, codes[number] * VOLTS_PER_CODE))
        # With nothing to send it stays silent, and the service replaces it.
        if batches[0] and batches[0][-2] >= report_s:
            report_s = wire.next_batch_s(batches[0][-2])
            counts = wire.note(counts={"lost_frames": deframer.lost_frames})
            parent.send(counts, *(wire.samples(*numbered) for numbered in enumerate(batches)))
            batches = [array("d") for _ in batches]


if __name__ == "__main__":
    wire.serve(sample)
