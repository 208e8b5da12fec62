"""One generated recording, written as each recorder or program writes its exports."""

# ruff: noqa: E501
import io

import numpy as np
import pandas as pd
import pytest

from dolor.core.errors import InputError
from dolor.replay.readers import ReadOptions, read_signal_blocks
from tests.support.replays import on_timeline

COUNTS = np.arange(3000)
TIMES = COUNTS / 250
ECG = np.round(np.sin(TIMES * 14), 3)
EDA = np.round(6 + np.sin(TIMES), 3)
UNIX = 1_700_000_000 + TIMES
ACQ = "a.acq\nRecording on: 2025-02-21 11:05:38.634\n4 msec/sample\n2 channels\n"
ACQ += "ECG (.5 - 35 Hz)\nmV\nEDA, Y, PPGED-R\nmicrosiemens\n"
LABCHART = "Interval=\t0.004 s\nExcelDateTime=\t4.3749e+04\t10/11/19 11:08:37.48\n"
LABCHART += "TimeFormat=\tStartOfBlock\nDateFormat=\t\nChannelTitle=\tECG\tGSR\n"
LABCHART += "Range=\t2.000 V\t10.000 V\nUnitName=\t*\tµS\nTopValue=\t*\t40\n"
SHIMMER = "\t".join(
    f"Shimmer_A609_{name}_CAL"
    for name in (
        "TimestampSync_Unix", "ECG_EMG_Status1", "ECG_LL-RA_24BIT",
        "GSR_Range", "GSR_Skin_Resistance", "GSR_Skin_Conductance",
    )
)  # fmt: skip
OPENBCI = "%OpenBCI Raw EXG Data\n%Number of channels = 8\n%Sample Rate = 250 Hz\n"
OPENBCI += "Sample Index, EXG Channel 0, Timestamp, Timestamp (Formatted)\n"


def rows(*columns, mark="\t", end=""):
    columns = [np.broadcast_to(column, len(TIMES)).tolist() for column in columns]
    return "".join(mark.join(map(str, row)) + end + "\n" for row in zip(*columns, strict=True))


def stamps(form, start="2026-03-01 23:59:54"):
    moments = pd.Timestamp(start) + pd.to_timedelta(COUNTS * 4, "ms")
    return moments.strftime(form).to_numpy()


def arrivals(size):
    late_s = np.random.default_rng(0).uniform(0, 0.03, len(TIMES))[COUNTS // size]
    return np.round(1.7e9 + (COUNTS // size + 1) * size / 250 + late_s + COUNTS % size * 3e-4, 3)


def from_pandas(index, **options):
    return pd.DataFrame({"ecg": ECG, "eda": EDA}, index).to_csv(**options)


EXPORTS = {
    "acqknowledge": ACQ + "min\tCH1\tCH2\t\n\t3000\t3000\t\n" + rows(TIMES / 60, ECG, EDA, end="\t"),
    "acqknowledge, commas": ACQ + "sec,CH1,CH2,\n,3000 samples,3000 samples,\n"
    + rows(TIMES, ECG, EDA, mark=",", end=","),
    "acqknowledge, no time": ACQ + "CH1\tCH2\t\n3000\t3000\t\n" + rows(ECG, EDA, end="\t"),
    "acqknowledge, no counts": ACQ + rows(ECG, EDA),
    "labchart": LABCHART + rows(TIMES, ECG / 1000, EDA).replace("\n1.0\t", "\t#* drug\n1.0\t"),
    "labchart, no time": LABCHART + rows(ECG / 1000, EDA),
    "labchart, decimal commas": (LABCHART + rows(TIMES, ECG / 1000, EDA)).replace(".", ","),
    "labchart, dates": LABCHART + rows("10/11/2019", (86394 + TIMES) % 86400, ECG / 1000, EDA),
    "biosppy": "# Simple Text Format\n# Sampling Rate (Hz):= 250.00\n# Resolution:= 12\n"
    "# Labels:= ECG\tEDA\n" + rows(ECG, EDA),
    "rate above the names": "Sample Rate:;250,0\n\nECG;EDA\n" + rows(ECG, EDA, mark=";"),
    "shimmer": f'"sep=\t"\n{SHIMMER}\t\nms\tno_units\tmV\tno_units\tkOhms\tuS\t\n'
    + rows(UNIX * 1000, 128, ECG, 1, 99, EDA, end="\t"),
    "shimmer, formatted": "S_Timestamp_FormattedUnix_CAL,S_ECG_LA-RA_CAL,S_GSR_CAL\n"
    "yyyy/mm/dd hh:mm:ss.000,mV,kOhms\n" + rows(stamps("%Y/%m/%d %H:%M:%S.%f"), ECG, 1000 / EDA, mark=","),
    "polar": "Phone timestamp;sensor timestamp [ns];timestamp [ms];ecg [uV]\n"
    + rows(stamps("%Y-%m-%dT%H:%M:%S.%f"), 599 * 10**15 + COUNTS * 4 * 10**6, COUNTS * 4, ECG * 1000, mark=";"),
    "pandas dates": from_pandas(pd.date_range("2026-03-01", periods=3000, freq="4ms", tz="CET")),
    "pandas durations": from_pandas(pd.to_timedelta(COUNTS * 4, "ms"), index_label="time"),
    "pandas in europe": from_pandas(TIMES, index_label="Zeit", sep=";", decimal=","),
    "date and time apart": "Date,Time,ecg\n" + rows(stamps("%d/%m/%Y"), stamps("%H:%M:%S.%f"), ECG, mark=","),
    "the end of summer time": "time\tecg\n" + rows(stamps("02:%M:%S.%f"), ECG),
    **{
        form: "time\tecg\n" + rows(stamps(form), ECG)
        for form in (
            "%H:%M:%S.%f", "%M:%S.%f", "%I:%M:%S.%f %p", "%d.%m.%Y %H:%M:%S,%f",
            "%d/%m/%Y %H:%M:%S.%f", "%m/%d/%Y %I:%M:%S.%f %p", "%d-%b-%Y %H:%M:%S.%f",
            "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M:%S.%f UTC",
        )
    },
}  # fmt: skip


def read(tmp_path, content, **options):
    (tmp_path / "export.txt").write_text(content, "utf-8", newline="\r\n")
    return list(read_signal_blocks(tmp_path / "export.txt", ReadOptions(**options)))


@pytest.mark.parametrize("form", EXPORTS)
def test_each_export_gives_the_samples_with_no_option(tmp_path, caplog, form):
    blocks = read(tmp_path, EXPORTS[form])
    assert on_timeline(blocks, "ecg") == (250, pytest.approx(ECG))
    if any(name in EXPORTS[form][:400].lower() for name in ("eda", "gsr")):
        assert on_timeline(blocks, "eda") == (250, pytest.approx(EDA))
    assert not caplog.records


@pytest.mark.parametrize("size", [4, 30, 120, 250])
def test_openbci_is_read_at_its_stated_rate_however_it_was_stamped(tmp_path, size):
    content = OPENBCI + rows(
        COUNTS % 256, ECG * 1000, arrivals(size), stamps("%F %T.%f"), mark=", "
    )
    blocks = read(tmp_path, content, columns={"ecg": "EXG Channel 0"})
    assert np.concatenate([block.values for block in blocks]) == pytest.approx(ECG)


@pytest.mark.parametrize("size", [60, 120, 250, 500])
def test_long_bursts_need_the_rate_and_still_show_a_dropout(tmp_path, size):
    lines = io.StringIO(rows(arrivals(size), ECG)).readlines()
    with pytest.raises(InputError, match="--rate"):
        read(tmp_path, "".join(["time\tecg\n", *lines]))
    late = rows(arrivals(size) + 20, ECG)
    rate_hz, values = on_timeline(
        read(tmp_path, "".join(["time\tecg\n", *lines, late]), rate_hz=250), "ecg"
    )
    assert rate_hz == 250 and np.array_equal(values[~np.isnan(values)], np.tile(ECG, 2))
    assert np.isnan(values).sum() / 250 == pytest.approx(8, abs=0.1)
