import gzip
import json

import numpy as np
import pyedflib
import pytest
import wfdb

from dolor.core.errors import InputError
from dolor.core.features import FEATURE_NAMES
from dolor.core.records import Frame, Reading, SensorFault, SignalBlock, Tick, Window
from dolor.device.recording import RecordingWriter
from dolor.replay.readers import open_recording, read_signal_blocks, read_windows, stored
from tests.support.miniatures import picture
from tests.support.replays import on_timeline

ECG_UV = 900 * np.sin(np.arange(2500) / 9)
EDA_US = np.linspace(2, 6, 80)


def read(path, signal):
    return on_timeline(list(read_signal_blocks(path)), signal)


def write_edf(path, file_type=pyedflib.FILETYPE_EDFPLUS):
    limit = 2**23 - 1 if file_type == pyedflib.FILETYPE_BDFPLUS else 2**15 - 1
    headers = [
        pyedflib.highlevel.make_signal_header(label, unit, rate, low, high, -limit, limit)
        for label, unit, rate, low, high in (
            ("EEG Fp1", "uV", 8, -10, 10),
            ("ECG II", "uV", 250, -1000, 2000),
            ("EDA", "uS", 8, 0, 25),
        )
    ]
    with pyedflib.EdfWriter(str(path), 3, file_type) as writer:
        writer.setSignalHeaders(headers)
        writer.writeSamples([EDA_US, ECG_UV, EDA_US])
    return path


@pytest.mark.parametrize("kind", ["EDF", "EDFPLUS", "BDFPLUS"])
def test_edf_agrees_with_pyedflib(tmp_path, kind):
    path = write_edf(tmp_path / f"r.{kind[:3]}", getattr(pyedflib, f"FILETYPE_{kind}"))
    with pyedflib.EdfReader(str(path)) as reference:
        assert read(path, "ecg") == (250, pytest.approx(reference.readSignal(1) / 1000))
        assert read(path, "eda") == (8, pytest.approx(reference.readSignal(2)))
    assert open_recording(None, [path]).duration_s == 10


def test_edf_never_closed(tmp_path, caplog):
    path = write_edf(tmp_path / "r.edf")
    content = path.read_bytes()
    path.write_bytes(content[:236] + b"-1      " + content[244:-100])
    assert read(path, "eda")[1] == pytest.approx(EDA_US[:72], abs=1e-3)
    assert "cut short" in caplog.text


def test_a_channel_that_is_too_slow_does_not_lose_the_others(tmp_path, caplog):
    path = write_edf(tmp_path / "r.edf", pyedflib.FILETYPE_EDF)
    content = path.read_bytes()
    path.write_bytes(content[:244] + b"4       " + content[252:])  # each record now lasts 4 s
    assert {block.signal for block in read_signal_blocks(path)} == {"ecg"}
    assert "2 samples a second is outside 4 to 2000, for eda, which is left out" in caplog.text


def test_edf_with_a_pause(tmp_path):
    path = write_edf(tmp_path / "r.edf")
    content = path.read_bytes().replace(b"EDF+C", b"EDF+D")
    path.write_bytes(content.replace(b"+9\x14\x14\0", b"+12\x14\x14"))
    expected = [*EDA_US[:72], *[np.nan] * 24, *EDA_US[72:]]
    assert read(path, "eda")[1] == pytest.approx(expected, abs=1e-3, nan_ok=True)


@pytest.mark.parametrize("name", ["r.edf", "r.hea", "r.csv.gz", "sub-1_physio.tsv.gz"])
def test_a_file_of_another_kind_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(bytes(range(256)) * 8)
    with pytest.raises(InputError, match=name):
        open_recording(None, [tmp_path / name])


@pytest.mark.parametrize("storage", ["16", "212"])
def test_wfdb_whole_cut_and_missing(tmp_path, caplog, storage):
    leads = np.tile(np.column_stack([ECG_UV, -ECG_UV]), (30, 1))
    wfdb.wrsamp("r", 250, ["uV"] * 2, ["V5", "MLII"], leads, fmt=[storage] * 2, write_dir=tmp_path)
    expected = leads[:, 0] / 1000
    rate_hz, values = read(tmp_path / "r.hea", "ecg")
    assert rate_hz == 250
    assert np.allclose(values, expected, atol=1e-3)
    data = tmp_path / "r.dat"
    data.write_bytes(data.read_bytes()[: data.stat().st_size // 3])
    assert np.allclose(read(tmp_path / "r.hea", "ecg")[1], expected[:25_000], atol=1e-3)
    assert "cut short" in caplog.text
    data.unlink()
    with pytest.raises(InputError, match=r"r\.dat: No such file"):
        read(tmp_path / "r.hea", "ecg")


def test_wfdb_in_segments(tmp_path):
    for name in "ab":
        wfdb.wrsamp(name, 250, ["uV"], ["ECG"], ECG_UV[:, None], fmt=["16"], write_dir=tmp_path)
    (tmp_path / "r.hea").write_text("r/2 1 250 5000\na 2500\nb 2500\n")
    assert np.allclose(read(tmp_path / "r.hea", "ecg")[1], np.tile(ECG_UV, 2) / 1000, atol=1e-4)


def test_opensignals_converts_counts_and_notices_lost_rows(tmp_path):
    device = {
        "sampling rate": 100,
        "sensor": ["ECGBIT", "EDA"],
        "label": ["A1", "A2"],
        "column": ["nSeq", "I1", "I2", "O1", "O2", "A1", "A2"],
        "resolution": [4, 1, 1, 1, 1, 10, 10],
    }
    lines = ["# OpenSignals Text File Format. Version 1", f"# {json.dumps({'00:01': device})}"]
    lines += ["# EndOfHeader"]
    lines += [f"{n % 16}\t0\t0\t0\t0\t768\t512\t" for n in range(200) if n not in (47, 48)]
    path = tmp_path / "opensignals.txt"
    path.write_text("\n".join(lines) + "\n")
    rate_hz, ecg = read(path, "ecg")
    assert (rate_hz, len(ecg), ecg[0]) == (100, 200, 0.75)
    assert np.flatnonzero(np.isnan(ecg)).tolist() == [47, 48]
    assert read(path, "eda")[1][0] == pytest.approx(1.65 / 0.132)
    device["device"] = "bitalino"  # the first model, whose sensor gives a resistance
    lines[1] = f"# {json.dumps({'00:01': device})}"
    path.write_text("\n".join(lines) + "\n")
    assert read(path, "eda")[1][0] == pytest.approx(2)


def test_empatica(tmp_path):
    (tmp_path / "EDA.csv").write_text("1700000000.0\n4.0\n" + "".join(f"{v}\n" for v in EDA_US))
    (tmp_path / "TEMP.csv").write_text("1700000000.0\n4.0\n31.0\n")
    for path in (tmp_path, tmp_path / "EDA.csv"):
        assert read(path, "eda") == (4, pytest.approx(EDA_US))
    with pytest.raises(InputError, match=r"only EDA\.csv"):
        read(tmp_path / "TEMP.csv", "eda")


def test_bids_with_an_inherited_sidecar(tmp_path):
    path = tmp_path / "sub-01" / "beh" / "sub-01_task-x_physio.tsv.gz"
    path.parent.mkdir(parents=True)
    path.write_bytes(gzip.compress("".join(f"n/a\t{v * 1000}\n" for v in EDA_US).encode()))
    with pytest.raises(InputError, match=r"sub-01_task-x_physio\.json"):
        read(path, "eda")
    (tmp_path / "dataset_description.json").write_text("{}")
    shared = {"SamplingFrequency": 8, "Columns": ["cardiac", "eda"], "eda": {"Units": "nS"}}
    (tmp_path / "task-x_physio.json").write_text(json.dumps(shared))
    (path.parent / "sub-01_task-x_physio.json").write_text('{"StartTime": -1.5}')
    assert read(path, "eda") == (8, pytest.approx(EDA_US[12:]))
    assert np.isnan(read(path, "ecg")[1]).all()


def save_run(folder, video):
    features = np.linspace(0, 1, len(FEATURE_NAMES["eda"]))
    samples = [
        Frame(0.1, picture()),
        SignalBlock("eda", 0.01, 511.9, EDA_US.astype(np.float32)),
        SensorFault(0.5, "ecg", "lead off"),
        Tick(2.0),
    ]
    writer = RecordingWriter(folder, video, stored.Description(bed="bed7"))
    for sample in samples:
        writer.add(sample)
    for time_s in (1.0, 2.0):
        writer.add_window(Window(time_s, {"eda": Reading(features), "ecg": Reading(None, "off")}))
    writer.close()
    return samples, features


def test_a_full_saved_run_comes_back_exactly(tmp_path):
    saved, _ = save_run(tmp_path, video=True)
    frame, block, *others = open_recording(tmp_path)
    assert np.array_equal(frame.luma, saved[0].luma)
    assert (block.start_s, block.rate_hz) == (0.01, 511.9)
    assert block.values.tobytes() == saved[1].values.tobytes()
    assert others == saved[2:]
    with pytest.raises(InputError, match="not empty"):
        RecordingWriter(tmp_path, video=False)


def test_a_saved_run_holds_no_picture_unless_asked(tmp_path, caplog):
    _, features = save_run(tmp_path, video=False)
    assert {file.name for file in tmp_path.iterdir()} == {"recording.json", "windows.bin"}
    assert tmp_path.stat().st_mode & 0o077 == 0
    windows = tmp_path / "windows.bin"
    windows.write_bytes(windows.read_bytes()[:-5])
    (window,) = read_windows(tmp_path)
    assert np.array_equal(window.readings["eda"].values, features)
    assert window.readings["ecg"] == Reading(None, "off")
    assert "cut short" in caplog.text


@pytest.mark.parametrize(
    ("field", "cause"), [("version", "newer"), ("feature_schema", "a newer dolor")]
)
def test_a_saved_run_from_a_newer_dolor_is_refused(tmp_path, field, cause):
    save_run(tmp_path, video=False)
    path = tmp_path / "recording.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {field: 99}))
    with pytest.raises(InputError, match=cause):
        list(read_windows(tmp_path))
