from collections import Counter

import numpy as np
import pytest

from dolor.core.errors import InputError
from dolor.core.records import Frame, SignalBlock, Tick
from dolor.device.recording import RecordingWriter
from dolor_tools.data.importers import load_dataset, open_row
from tests.support import miniatures

HEADER = "subject,recording,start,end,label"


def signals_of(row) -> dict[str, np.ndarray]:
    blocks = [sample for sample in open_row(row) if isinstance(sample, SignalBlock)]
    names = {block.signal for block in blocks}
    return {n: np.concatenate([b.values for b in blocks if b.signal == n]) for n in names}


def labelled(folder, text):
    (folder / "labels.csv").write_text(text, encoding="utf-8")
    return load_dataset(folder).rows


def test_plain_layout(tmp_path):
    miniatures.make_plain(tmp_path, people=2, episodes=1)
    (tmp_path / "SOURCE.txt").write_text("Licence: CC0,\n  all of it.\nSource: simulated\n")
    dataset = load_dataset(tmp_path)
    assert (dataset.layout, dataset.licence, dataset.clips) == ("plain", "CC0, all of it.", False)
    row = dataset.rows[1]
    assert (row.subject, row.start_s, row.end_s, row.label, row.level) == (
        "p1",
        46.5,
        52,
        "pain",
        1,
    )
    assert len(signals_of(row)["eda"]) == 60 * 32


def test_labels_as_a_spreadsheet_saves_them(tmp_path):
    text = "\ufeffStudy\r\n\r\nLabel;Subject ;Recording;Start;End;Ward;\r\n"
    text += ' Pain ;Zoe\u0308;a\\b.csv;1,5;1:07;"x;\ny";\r\n;;;;;;\r\n'
    (row,) = labelled(tmp_path, text)
    assert (row.subject, row.label, row.start_s, row.end_s) == ("Zoë", "pain", 1.5, 67)
    assert (row.signals, row.extra) == ((tmp_path / "a" / "b.csv",), {"ward": "x;\ny"})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a,a.csv,0,5,ouch", "label 'ouch'"),
        ("a,a.csv,5,5,pain", "not after start"),
        ("a,a.csv,#N/A,5,pain", "start '#N/A'"),
        ("a,a.csv,,5,pain", "both start and end"),
        (",a.csv,0,5,pain", "subject is empty"),
        ("a,a.csv,0,5,5,5,pain", "more cells"),
        ("a,a.mp4|b.mp4,0,5,pain", "more than one video"),
    ],
)
def test_a_bad_label_names_its_line(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"labels.csv: line 2.*{cause}"):
        labelled(tmp_path, f"{HEADER}\n{line}\n")


def test_one_person_cannot_have_two_spellings(tmp_path):
    with pytest.raises(InputError, match="differ only in case"):
        labelled(tmp_path, f"{HEADER}\nS1,a.csv,,,pain\ns1,b.csv,,,none\n")


def test_a_recording_may_be_several_files_a_folder_or_a_saved_run(tmp_path):
    video = miniatures.write_video(tmp_path / "visit" / "face.mp4", [miniatures.picture()] * 5)
    table = tmp_path / "visit" / "body.csv"
    table.write_text("skin\n" + "500\n" * 40)
    RecordingWriter(tmp_path / "lean", video=False).close()
    RecordingWriter(tmp_path / "full", video=True).close()
    names = ("visit/face.mp4 | visit/body.csv", "visit", "lean", "full")
    text = f"{HEADER},rate_hz,eda_column,eda_unit\n"
    listed, folder, lean, full = labelled(
        tmp_path, text + "".join(f"a,{name},,,none,8,skin,kOhm\n" for name in names)
    )
    assert (listed.video, listed.signals) == (folder.video, folder.signals) == (video, (table,))
    assert signals_of(folder)["eda"].tolist() == [2.0] * 40
    assert (lean.features, lean.video) == (tmp_path / "lean", None)
    assert (full.features, full.video) == (None, tmp_path / "full")


def test_an_unknown_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no labels\.csv, and not BioVid"):
        load_dataset(tmp_path)


def test_biovid(tmp_path):
    dataset = load_dataset(miniatures.make_biovid(tmp_path, people=2, repeats=1, video=True))
    assert (dataset.layout, dataset.clips) == ("biovid", True)
    assert [(row.label, row.level) for row in dataset.rows[:3]] == [
        ("none", 0),
        ("pain", 1),
        ("pain", 2),
    ]
    assert [row.extra["low_responder"] for row in dataset.rows] == ["yes"] * 5 + ["no"] * 5
    samples = list(open_row(dataset.rows[4]))
    assert {s.rate_hz for s in samples if isinstance(s, SignalBlock)} == {512}
    assert sum(isinstance(sample, Frame) for sample in samples) == 83
    assert samples[-1] == Tick(pytest.approx(5.52))
    signals = signals_of(dataset.rows[4])
    assert {len(values) for values in signals.values()} == {2816}
    assert signals["ecg"].max() == pytest.approx(1, abs=0.1)
    assert signals["emg"].std() == pytest.approx(0.005, rel=0.1)


@pytest.mark.parametrize("doubled", [False, True])
def test_unbc(tmp_path, doubled):
    dataset = load_dataset(miniatures.make_unbc(tmp_path, people=1, doubled=doubled))
    pain, calm = dataset.rows
    assert (dataset.layout, pain.subject) == ("unbc", "042-ll042")
    assert (pain.label, pain.level, pain.extra["pspi"], pain.extra["vas"]) == ("pain", 3, "4", "4")
    assert (calm.label, calm.level, calm.start_s, calm.end_s) == ("none", 0, 0.88, 6.4)
    frames = [sample for sample in open_row(pain) if isinstance(sample, Frame)]
    assert min(frame.time_s for frame in frames if frame.luma[20, 30] == 80) == 4.0


def test_painmonit_heat(tmp_path):
    dataset = load_dataset(miniatures.make_pmed(tmp_path, people=1, repeats=2))
    assert (dataset.layout, dataset.clips) == ("pmed", False)
    classes = Counter(row.extra["class"] for row in dataset.rows)
    assert classes == {"0": 8, "1": 2, "2": 2, "3": 2, "4": 2, "5": 2}
    assert [(row.start_s, row.end_s, row.label, row.level) for row in dataset.rows[:4]] == [
        (25, 35, "none", 0),
        (40, 50, "none", 0),
        (55, 65, "none", 0),
        (70, 80, "pain", 2),
    ]
    signals = signals_of(dataset.rows[0])
    assert set(signals) == {"eda", "ecg", "emg"}
    assert signals["eda"].min() > 3  # the chest unit's, not the wristband's


def test_painmonit_clinic(tmp_path):
    rows = load_dataset(miniatures.make_pmcd(tmp_path, people=1)).rows
    assert {row.subject for row in rows} == {"P01"}
    assert all(("runUp" in row.recording) == (row.label == "none") for row in rows)
    visit = {row.start_s: row.level for row in rows if row.recording == "P01_1/P01_1.csv"}
    assert visit == {42: 1, 44: 1, 46: 1, 50: 2, 52: 2, 54: 2}
    assert set(signals_of(rows[0])) == {"eda", "emg"}


def test_painmonit_arrays(tmp_path):
    dataset = load_dataset(miniatures.make_pmed_arrays(tmp_path, people=2, repeats=1))
    assert dataset.clips
    assert [row.level for row in dataset.rows[:6]] == [0, 0, 1, 2, 3, 4]
    assert {row.subject for row in dataset.rows} == {"S_01", "S_02"}
    stored = np.load(tmp_path / "np-dataset" / "X.npy")
    assert np.array_equal(signals_of(dataset.rows[7])["ecg"], stored[7, :, 4, 0])


def test_painmonit_windows_shorter_than_ours_are_refused(tmp_path):
    np.save(tmp_path / "X.npy", np.zeros((2, 1000, 7, 1)))
    np.save(tmp_path / "subjects.npy", np.zeros(2))
    with pytest.raises(InputError, match="give the raw-data folder"):
        load_dataset(tmp_path)
