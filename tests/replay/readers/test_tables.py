import gzip
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dolor.core.errors import InputError
from dolor.core.records import SignalBlock, Tick
from dolor.replay.readers import ReadOptions, cells, open_recording, read_signal_blocks
from tests.support.replays import on_timeline

TIMES = np.arange(1200) / 100
EDA = np.round(2 + np.sin(TIMES), 4)
ECG = np.round(np.sin(TIMES * 14), 4)
HEAD = "time,eda,ecg\n"
BODY = "".join(f"{t:.2f},{a:.4f},{b:.4f}\n" for t, a, b in zip(TIMES, EDA, ECG, strict=True))
TABLE = HEAD + BODY


@pytest.fixture
def read(tmp_path):
    def read(content, name="s.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_signal_blocks(path, ReadOptions(**options)))

    return read


def table(times, values, header="time,ecg", stamp="%.6f"):
    return header + "\n" + "".join(f"{stamp % t},{v}\n" for t, v in zip(times, values, strict=True))


SAVED_AS = {
    "as is": TABLE,
    "excel": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "old mac": TABLE.replace("\n", "\r"),
    "no last line end": TABLE.rstrip(),
    "decimal comma": "sep=;\n" + TABLE.replace(",", ";").replace(".", ","),
    "tabs": TABLE.replace(",", "\t"),
    "spaces": "# " + TABLE.replace(",", " "),
    "R's row names": '"time" "eda" "ecg"\n'
    + "".join(f'"{n}" {row.replace(",", " ")}\n' for n, row in enumerate(BODY.split(), 1)),
    "padded": TABLE.replace(",", ", "),
    "quoted": re.sub(r"[^,\n]+", lambda cell: f'"{cell[0]}"', TABLE),
    "quoted decimal comma": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', TABLE),
    "trailing separators": TABLE.replace("\n", ",\n") + ",,,\n\n",
    "trailing separators on rows only": HEAD + BODY.replace("\n", ",\n"),
    "title and details": "ECG and EDA\nTime,10:30\nRate,100\n\n" + TABLE,
    "units row": HEAD + "s,µS,mV\n" + BODY,
    "other names": "Seconds,GSR (µS),MLII\n" + BODY,
    "windows code page": ("Time [s],EDA [µS],ECG [mV]\n" + BODY).encode("cp1252"),
    "typographic minus": TABLE.replace("-", "−"),
    "blank lines": TABLE.replace("\n5.00", "\n\n   \n5.00"),
    "unix time": HEAD + re.sub(r"(?m)^\d+", lambda s: str(int(s[0]) + 1_700_000_000), BODY),
    "dates": HEAD + re.sub(r"(?m)^\d+", lambda s: f"2026-03-01T10:00:{int(s[0]):02d}", BODY),
    "milliseconds": "time_ms,eda,ecg\n" + re.sub(r"(?m)^(\d+)\.(\d\d)", r"\1\g<2>0", BODY),
}


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("chunk_lines", [17, cells.CHUNK_LINES])
def test_every_way_of_saving_gives_the_same_samples(read, monkeypatch, caplog, form, chunk_lines):
    monkeypatch.setattr(cells, "CHUNK_LINES", chunk_lines)
    blocks = read(SAVED_AS[form])
    for signal, expected in (("eda", EDA), ("ecg", ECG)):
        rate_hz, values = on_timeline(blocks, signal)
        assert rate_hz == 100
        assert np.array_equal(values, expected)
    assert not caplog.records


@pytest.mark.parametrize(
    ("header", "options", "expected"),
    [
        ("time,ecg (V)", {}, 500_000),
        ("time,emg_uV", {}, 0.5),
        ("time,EDA [nS]", {}, 0.5),
        ("time,GSR (kΩ)", {}, 2),
        ("time,eda", {"units": {"eda": "kOhm"}}, 2),
        ("time,A3", {"columns": {"ecg": "a3"}}, 500),
    ],
)
def test_units_are_converted(read, header, options, expected):
    blocks = read(table(TIMES, [500] * 1200, header), **options)
    assert blocks[0].values[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("eda", EDA + 2669),
        ("gsr", np.round(40 * EDA)),
        ("Skin Resistance", EDA * 30),
        ("EDA (counts)", EDA),
    ],
)
def test_resistance_or_counts_are_never_taken_for_microsiemens(read, name, values):
    rows = zip(TIMES, values, ECG, strict=True)
    content = f"time,{name},ecg\n" + "".join(f"{t:.2f},{a},{b}\n" for t, a, b in rows)
    with pytest.raises(InputError, match=r"--unit eda=kOhm.*--column eda=none"):
        read(content)
    assert read(content, units={"eda": "kOhm"})[0].values[0] == pytest.approx(1000 / values[0])
    assert {block.signal for block in read(content, columns={"eda": "none"})} == {"ecg"}


@pytest.mark.parametrize(("value", "warns"), [(4e-6, True), (0, False), (6, False)])
def test_skin_conductance_in_siemens_gets_a_warning(read, caplog, value, warns):
    read(table(TIMES, [value] * 1200, "time,eda"))
    assert ("too low for microsiemens; --unit" in caplog.text) == warns


@pytest.mark.parametrize(
    ("header", "stamps"),
    [
        ("Time (min)", TIMES / 60),
        ("timestamp", 1.7e9 + TIMES),
        ("timestamp", 1.7e12 + 1e3 * TIMES),
        ("timestamp", 1.7e18 + 1e9 * TIMES),
    ],
)
def test_minutes_and_unix_stamps_need_no_option(read, header, stamps):
    rate_hz, values = on_timeline(read(table(stamps, ECG, f"{header},ecg", "%.9f")), "ecg")
    assert rate_hz == 100 and np.array_equal(values, ECG)


def test_stamps_in_whole_seconds_need_the_rate(read):
    content = table(np.floor(TIMES), ECG)
    with pytest.raises(InputError, match="--rate"):
        read(content)
    assert np.array_equal(on_timeline(read(content, rate_hz=100), "ecg")[1], ECG)


@pytest.mark.parametrize("other", ["ECG_Rate", "ECG lead off", "ecg_lo", "ECG 2", "II", "i"])
def test_an_exact_name_wins(read, other):
    assert np.array_equal(on_timeline(read(f"time,{other},ecg\n" + BODY), "ecg")[1], ECG)


@pytest.mark.parametrize("other", ["ECG_Rate", "ECG lead off", "ECG_EMG_Status1_CAL"])
def test_derived_columns_are_not_taken_for_the_signal(read, other):
    assert np.array_equal(on_timeline(read(f"time,{other},ECG_Raw\n" + BODY), "ecg")[1], ECG)


def test_a_row_number_is_not_lead_one(read):
    rows = (f"{i},{t:.2f},{EDA[i]}\n" for i, t in enumerate(TIMES))
    content = "i,time,eda\n" + "".join(rows)
    assert {block.signal for block in read(content)} == {"eda"}
    assert {block.signal for block in read(re.sub(r"(?m)^(?=.)", ",", content))} == {"eda"}


@pytest.mark.parametrize("rate_hz", [4, 15.5, 32, 250, 360, 512, 960, 1000, 2000])
@pytest.mark.parametrize("stamp", ["%.2f", "%.3f", "%.6f"])
def test_rounded_stamps_leave_the_samples_untouched(read, rate_hz, stamp):
    counts = np.arange(round(8 * rate_hz))
    blocks = read(table(counts / rate_hz, counts, stamp=stamp))
    assert blocks[0].rate_hz == pytest.approx(rate_hz, rel=1e-3)
    assert np.array_equal(np.concatenate([block.values for block in blocks]), counts)


def test_lost_rows_and_empty_cells_are_gaps(read):
    lines = BODY.splitlines()
    lines[700], lines[701], lines[702] = "7.00,,1", "7.01,#N/A,1", "7.02,inf,1"
    del lines[850:1020], lines[600], lines[120:130]
    expected = EDA.copy()
    expected[np.r_[120:130, 600, 700:703, 850:1020]] = np.nan
    rate_hz, values = on_timeline(read(HEAD + "\n".join(lines)), "eda")
    assert rate_hz == 100
    assert np.array_equal(values, expected, equal_nan=True)


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "null"])
def test_a_slow_signal_between_empty_cells_keeps_its_own_rate(read, gap):
    rows = (f"{t:.2f},{gap if i % 25 else EDA[i]},{ECG[i]}\n" for i, t in enumerate(TIMES))
    rate_hz, values = on_timeline(read(HEAD + "".join(rows)), "eda")
    assert rate_hz == 4
    assert np.array_equal(values, EDA[::25])


@pytest.mark.parametrize("kind", ["drift", "jitter", "packets", "bursts"])
def test_unsteady_stamps_keep_samples_near_their_true_time(read, kind):
    true_s = np.arange(30_000) / 250
    if kind == "drift":
        true_s += np.maximum(0, true_s - 10) * 0.004
    stamps_s = {
        "drift": true_s,
        "jitter": true_s + np.random.default_rng(0).uniform(0, 0.003, len(true_s)),
        "bursts": np.floor(true_s * 25 + 1e-6) / 25 + np.arange(len(true_s)) % 10 * 5e-5,
        "packets": np.floor(true_s * 25 + 1e-6) / 25,
    }[kind]
    blocks = read(table(stamps_s, true_s))
    rate_hz, values = on_timeline(blocks, "ecg")
    assert not np.isnan(values).any()
    assert np.abs(values - np.arange(len(values)) / rate_hz).max() < 0.005


def test_a_table_without_time_needs_its_rate(read):
    content = "ecg\n" + "1\n" * 10 + "\n" + "2\n" * 9
    with pytest.raises(InputError, match="--rate"):
        read(content)
    values = on_timeline(read(content, rate_hz=10), "ecg")[1]
    assert np.array_equal(values, [1] * 10 + [np.nan] + [2] * 9, equal_nan=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (HEAD, "no samples"),
        (BODY, "no header"),
        ("time,temperature\n0,1\n1,2\n", "--column"),
        (table(np.arange(99) * 4, range(99)), "--time-unit"),
        (table(np.zeros(99), range(99)), "does not advance"),
        (HEAD + BODY + BODY, "time jumps from 11.990 s to 0.000 s"),
        (HEAD + "".join(reversed(BODY.splitlines(True))), "time runs backwards"),
        (TABLE + "1e9,1,1\n", "time jumps"),
        ("time,eda (mV),ecg\n" + BODY, "--unit eda="),
        (TABLE.replace(".", ","), "line 2 has more cells"),
        (re.sub(r"-([\d.]+)", r"(\1)", TABLE), r"line 25: '\(0.0783\)'"),
        (TABLE.encode("utf-16"), "UTF-8"),
        ("x" * 200_000, "64 KiB"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_a_bad_table_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=f"s.csv: .*{cause}"):
        read(content)


def test_one_garbled_cell_is_a_gap_and_a_warning(read, caplog):
    values = on_timeline(read(TABLE.replace("\n3.00,", "\n3.00,about ")), "eda")[1]
    assert np.flatnonzero(np.isnan(values)).tolist() == [300]
    assert "line 302" in caplog.text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.csv", TABLE[: TABLE.index("\n9.00") + 9]),
        ("s.csv", TABLE[: TABLE.index("\n9.00") + 16]),
        ("s.csv", TABLE[: TABLE.index("\n9.00") + 1] + "\0" * 200_000),
        ("s.csv.gz", gzip.compress(TABLE.encode())[:-900]),
    ],
    ids=["between cells", "within the last number", "power cut", "gzip"],
)
def test_an_unfinished_table_is_read_as_far_as_it_is_whole(read, caplog, name, content):
    values = on_timeline(read(content, name), "ecg")[1]
    assert len(values) >= 900
    assert np.array_equal(values, ECG[: len(values)])
    assert caplog.text.count("cut short") == 1


def test_files_on_one_clock_keep_their_distance(tmp_path, caplog):
    for signal, start_s in (("eda", 500), ("ecg", 503.5), ("emg", 1.7e9)):
        (tmp_path / f"{signal}.csv").write_text(table(TIMES + start_s, EDA, f"time,{signal}"))
    recording = open_recording(None, sorted(tmp_path.iterdir()))
    starts_s = {s.signal: s.start_s for s in list(recording)[::-1] if isinstance(s, SignalBlock)}
    assert starts_s == {"eda": 0, "ecg": 3.5, "emg": 0}
    assert "emg.csv: on another clock" in caplog.text
    assert recording.duration_s == pytest.approx(15.5)
    assert [s.time_s for s in recording if isinstance(s, Tick)] == [*range(1, 16), 15.5]
    with pytest.raises(InputError, match="eda also comes from"):
        open_recording(None, [tmp_path / "eda.csv"] * 2)


def test_dated_files_keep_their_distance_however_far(tmp_path, caplog):
    def opened(late_s):
        for signal, start_s in (("eda", 1.7e9), ("ecg", 1.7e9 + late_s)):
            (tmp_path / f"{signal}.csv").write_text(table(TIMES + start_s, EDA, f"time,{signal}"))
        return open_recording(None, sorted(tmp_path.iterdir()))

    assert opened(7200).duration_s == pytest.approx(7212)
    assert "ecg.csv: starts 2.0 h after another file" in caplog.text
    with pytest.raises(InputError, match=r"ecg.csv: dated 3.0 days after"):
        opened(3 * 86400)


def test_signals_may_start_before_the_recording(read):
    assert np.array_equal(on_timeline(read(TABLE, signals_start_s=-2.5), "eda")[1], EDA[250:])


@settings(max_examples=40)
@given(
    rate_hz=st.sampled_from([8, 31.7, 250]),
    jitter=st.sampled_from([0, 0.4, 3]),
    change_s=st.floats(5, 11),
    seed=st.integers(0, 99),
)
def test_later_rows_change_nothing_delivered_before_them(
    tmp_path_factory, rate_hz, jitter, change_s, seed
):
    rng = np.random.default_rng(seed)
    counts = np.arange(round(12 * rate_hz))
    times_s = np.sort(counts + rng.uniform(0, jitter, len(counts))) / rate_hz
    later = times_s > change_s
    changed_s = np.where(later, change_s + (times_s - change_s) * rng.uniform(0.5, 2), times_s)
    path = tmp_path_factory.mktemp("causal") / "s.csv"

    def delivered(content):
        path.write_text(content)
        seen = []
        for sample in open_recording(None, [path]):
            if isinstance(sample, SignalBlock):
                seen.append((sample.start_s, sample.rate_hz, sample.values.tobytes()))
            elif sample.time_s >= int(change_s):
                return seen
        return seen

    original = delivered(table(times_s, counts))
    assert original
    assert delivered(table(changed_s, np.where(later, -1, counts))) == original


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 400), st.text(',;\t\n"-.0e9:# \0µ', max_size=6))))
def test_damage_gives_samples_or_a_message(tmp_path_factory, edits):
    content = TABLE[:900]
    for position, junk in edits:
        content = content[:position] + junk + content[position + 1 :]
    path = tmp_path_factory.mktemp("damaged") / "s.csv"
    path.write_text(content, encoding="utf-8")
    try:
        blocks = list(read_signal_blocks(path))
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert not any(np.isinf(block.values).any() for block in blocks)
