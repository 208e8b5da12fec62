"""EDF, EDF+ and BDF.

pyEDFlib refuses the two kinds of file that a bedside leaves most often, those with pauses (EDF+D)
and those never closed, so the records are read here. The patient's name is never looked at.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np

from dolor.core.errors import InputError
from dolor.core.records import Floats
from dolor.replay.readers.columns import choose_columns, open_records
from dolor.replay.readers.options import ReadOptions
from dolor.replay.readers.track import Track, reading, require_next_time, warn_cut_short

MAX_RECORD_BYTES = 64 << 20
_BDF_MARK = b"\xffBIOSEMI"
_FIELD_WIDTHS = {
    "label": 16,
    "transducer": 80,
    "unit": 8,
    "physical_min": 8,
    "physical_max": 8,
    "digital_min": 8,
    "digital_max": 8,
    "filter": 80,
    "samples": 8,
}


def open_edf(path: Path, options: ReadOptions) -> Track:
    try:
        file = _Edf(path, options)
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{path}: not an EDF file, or its header is damaged") from None
    duration_s = None if file.has_pauses else file.whole_records * file.record_s
    return open_records(path, file.columns, file.rates_hz, file.records, duration_s)


class _Edf:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path = path
        with reading(path), path.open("rb") as file:
            head = file.read(256)
            signal_count = int(head[252:256])
            if head[:8] not in (b"0       ", _BDF_MARK) or signal_count < 1:
                raise ValueError
            fields = {
                name: [file.read(width).decode("latin-1").strip() for _ in range(signal_count)]
                for name, width in _FIELD_WIDTHS.items()
            }
        self._header_bytes = 256 * (signal_count + 1)
        self._sample_bytes = 3 if head[:8] == _BDF_MARK else 2
        self._promised_records = int(head[236:244])
        self.record_s = float(head[244:252])
        self.has_pauses = head[195:197] == b"+D"
        self._samples = [int(cell) for cell in fields["samples"]]
        self._offsets = [0, *accumulate(n * self._sample_bytes for n in self._samples)]
        if min(self._samples) < 0 or self._offsets[-1] > MAX_RECORD_BYTES:
            raise ValueError
        self.whole_records = (path.stat().st_size - self._header_bytes) // self._offsets[-1]
        if self._promised_records > 0:
            self.whole_records = min(self.whole_records, self._promised_records)
        if self.whole_records < 1:
            raise InputError(f"{path}: no whole record below the header")
        if self.has_pauses:
            self._annotations = [name[1:] for name in fields["label"]].index("DF Annotations")
        units = [unit.replace("Â", "") for unit in fields["unit"]]  # a micro sign in UTF-8
        self.columns = choose_columns(path, fields["label"], units, options)
        self.rates_hz = [round(count / self.record_s, 6) for count in self._samples]
        self._scales = {}
        for index in (column.index for column in self.columns):
            low, high, digital_low, digital_high = (
                float(fields[name][index].replace(",", "."))
                for name in ("physical_min", "physical_max", "digital_min", "digital_max")
            )
            gain = (high - low) / (digital_high - digital_low)
            self._scales[index] = gain, low - digital_low * gain

    def records(self) -> Iterator[tuple[float, Callable[[int], Floats]]]:
        first_s, previous_s = None, 0.0
        with reading(self._path), self._path.open("rb") as file:
            file.seek(self._header_bytes)
            for number in range(self.whole_records):
                onset_s = number * self.record_s
                record = file.read(self._offsets[-1])
                if self.has_pauses:
                    stamp_s = self._stamp_s(record)
                    first_s = stamp_s if first_s is None else first_s
                    onset_s = stamp_s - first_s
                    require_next_time(self._path, previous_s, onset_s)
                    previous_s = onset_s
                yield round(onset_s, 6), partial(self._physical, record)
        if self.whole_records != self._promised_records:
            warn_cut_short(self._path)

    def _part(self, record: bytes, index: int) -> bytes:
        return record[self._offsets[index] : self._offsets[index + 1]]

    def _stamp_s(self, record: bytes) -> float:
        try:
            return float(self._part(record, self._annotations).partition(b"\x14")[0])
        except ValueError:
            raise InputError(f"{self._path}: a record lacks its time stamp") from None

    def _physical(self, record: bytes, index: int) -> Floats:
        part = self._part(record, index)
        if self._sample_bytes == 2:
            digital = np.frombuffer(part, "<i2")
        else:
            halves = np.frombuffer(part, [("low", "<u2"), ("high", "i1")])
            digital = halves["high"].astype(np.int32) * 65536 + halves["low"]
        gain, offset = self._scales[index]
        return digital * gain + offset
