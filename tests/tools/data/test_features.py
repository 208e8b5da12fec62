import json
from pathlib import Path

import numpy as np
import pytest
from joblib import delayed

from dolor.config import Config
from dolor.core.biosignals import emg
from dolor.core.bundle.codec import bare_bundle
from dolor.core.features import FeatureExtractor
from dolor.core.records import SENSORS
from dolor.core.settings import VisionSettings
from dolor.device.bed import Bed
from dolor.replay.readers import open_recording
from dolor_tools.data import corpus as corpus_module
from dolor_tools.data.baselines import BorrowedBaselines
from dolor_tools.data.corpus import extract_corpus
from dolor_tools.data.examples import Examples, binned_levels, gather_examples
from dolor_tools.data.importers import load_dataset
from dolor_tools.data.tracks import FeatureTrack
from dolor_tools.data.workers import run_jobs, workers
from dolor_tools.evaluate.werner import werner_tables
from dolor_tools.train.heads import fit_heads, tune
from dolor_tools.train.search import candidate_inputs, choose_recipes, deal_folds
from dolor_tools.train.thresholds import Goals
from tests.support.training_data import clips_set, episodes_set, write_labels, write_signals


def extract(folder, *more):
    return extract_corpus([load_dataset(f) for f in (folder, *more)], {}, cache=folder / "cache")


@pytest.fixture
def two_files(tmp_path):
    for seed, name in enumerate("ab"):
        write_signals(tmp_path / f"{name}.csv", [0] * 30 + [1] * 5, seed)
    return write_labels(
        tmp_path, [(name, f"{name}.csv", 28, 33.6, "pain", "", "") for name in "ab"]
    )


def test_cached_features_are_the_devices_bit_for_bit(two_files):
    extractor = FeatureExtractor({}, VisionSettings())
    samples = open_recording(None, [two_files / "a.csv"])
    live = [window for sample in samples for window in extractor.push(sample)]
    (recording,) = extract(two_files).recordings("a")
    for ours, theirs in zip(recording.track.windows(), live, strict=True):
        assert (ours.time_s, ours.readings["emg"].reason) == (
            theirs.time_s,
            theirs.readings["emg"].reason,
        )
        np.testing.assert_array_equal(ours.readings["emg"].values, theirs.readings["emg"].values)


@pytest.mark.parametrize("before", [0, 1])
def test_a_clips_muscle_inputs_are_the_beds_whatever_came_before(tmp_path, before):
    write_signals(tmp_path / "bed.csv", [before] * 67 + [1, 0, 1], seed=0)
    header, *lines = (tmp_path / "bed.csv").read_text().splitlines()
    clip = [f"{n / 512:.6f},{line.split(',')[1]}" for n, line in enumerate(lines[-2816:])]
    (tmp_path / "clip.csv").write_text("\n".join([header, *clip]))
    rows = [(name, f"{name}.csv", "", "", "pain", "", "") for name in ("bed", "clip")]
    corpus = extract(write_labels(tmp_path, rows))
    examples = gather_examples(corpus)
    names = candidate_inputs(examples, ["emg"])[0]
    bed, clip = (
        examples[examples.people == name].inputs([n.removesuffix(":z") for n in names])[-1]
        for name in ("bed", "clip")
    )
    assert np.isfinite(bed).all()
    np.testing.assert_allclose(clip, bed, rtol=1e-5)


def test_recordings_from_before_the_window_features_train_on_those_they_have():
    views = np.full((2, 3, len(emg.FEATURE_NAMES)), np.nan)
    views[..., : len(emg.DENOISED_NAMES)] = 1
    examples = Examples.of("emg", views.reshape(2, -1), level=[0, 1])
    for names in candidate_inputs(examples, ["emg"]):
        assert np.isfinite(examples.inputs(names)).all()


def test_an_interrupted_run_resumes_and_a_changed_file_is_read_again(two_files, monkeypatch):
    read, real = [], corpus_module.extract_track

    def interrupted_once(row, *rest):
        read.append(row.subject)
        if read == ["a", "b"]:
            raise KeyboardInterrupt
        return real(row, *rest)

    monkeypatch.setattr(corpus_module, "extract_track", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        extract(two_files)
    extract(two_files)
    extract(two_files)
    assert read == ["a", "b", "b"]
    write_signals(two_files / "a.csv", [0] * 36, 5)
    assert extract(two_files).recordings("a")[0].track.times_s[-1] == 36
    assert len(list((two_files / "cache").rglob("*.npz"))) == 2


def test_stored_faces_are_used_only_with_the_face_model_that_measured_them(tmp_path):
    folder = episodes_set(tmp_path, people=2, sensors=("face",), episodes=1)
    about = folder / "p0" / "recording.json"
    about.write_text(json.dumps(json.loads(about.read_text()) | {"face_model": 7}))
    corpus = extract(folder)
    assert list(corpus.people) == ["p1"]
    assert "another face model" in corpus.unreadable[0]


def test_an_unreadable_recording_is_named_and_the_rest_go_on(two_files):
    (two_files / "a.csv").write_bytes(b"\x00\x01nonsense")
    corpus = extract(two_files)
    assert list(corpus.people) == ["b"]
    assert "a.csv" in corpus.unreadable[0]


def test_labels_after_the_end_of_a_recording_are_named(two_files, caplog):
    write_signals(two_files / "a.csv", [0] * 8, 0)
    extract(two_files)
    assert caplog.messages == ["a.csv: ends at 8 s, so 1 later labels are left out"]


def test_interrupted_fits_are_not_made_again(tmp_path):
    def run(*names):
        with workers(1, cache=tmp_path):
            calls = [delayed(Path.read_text)(tmp_path / name) for name in names]
            return list(run_jobs(calls, len(calls), "", resumable=True))

    (tmp_path / "a").write_text("first")
    with pytest.raises(FileNotFoundError):
        run("a", "b")
    (tmp_path / "a").rename(tmp_path / "b")
    assert run("a", "b") == ["first", "first"]


@pytest.mark.parametrize(
    ("start_s", "end_s", "ends_s"),
    [(26.42, 31.92, [32]), (26, 31.4, [31]), (40, 50, [46, 47, 48, 49, 50]), (70, 80, [])],
)
def test_a_labels_windows(start_s, end_s, ends_s):
    track = FeatureTrack(np.arange(1.0, 61), {}, {})
    assert track.times_s[track.labelled(start_s, end_s)].tolist() == ends_s


def test_a_clips_baseline_is_other_no_pain_clips_and_does_not_betray_its_label(tmp_path):
    recordings = extract(clips_set(tmp_path, people=1)).recordings("p0")
    borrowed = BorrowedBaselines(recordings)
    calm = {r.track.values["emg"].astype("f4").tobytes() for r in recordings if not r.rows[0].level}
    histories = {"none": set(), "pain": set()}
    for recording in recordings:
        assert recording.track.times_s.tolist() == [5.5]
        history = frozenset(
            row.tobytes() for row in borrowed.baselines_for(recording)["emg"].history
        )
        assert history < calm
        assert recording.track.values["emg"].astype("f4").tobytes() not in history
        histories[recording.rows[0].label].add(history)
    assert histories["none"] == histories["pain"]


def test_training_sees_the_baseline_that_the_bed_holds(tmp_path):
    corpus = extract(episodes_set(tmp_path))
    examples = gather_examples(corpus)
    tuning = tune(corpus, examples, choose_recipes(examples, [("ecg",)], "forest"), Goals())
    bundle = bare_bundle(fit_heads(tuning), {})
    examples = gather_examples(corpus.only(["p0"]), {"p0": bundle})
    seen = {}
    with Bed(Config(), bundle) as bed:
        baseline = bed.monitor.baselines["ecg"]
        for window in corpus.recordings("p0")[0].track.windows():
            if baseline.ready:
                seen[window.time_s] = baseline.views(window.readings["ecg"].values).astype("f4")
            bed.push(window)
        assert len(baseline.history) < 180  # of 280: it was held
    expected = [seen[time_s] for time_s in examples.facts["time_s"]]
    np.testing.assert_array_equal(examples.views["ecg"], expected)
    np.testing.assert_array_equal(tuning.examples.views["ecg"][: len(expected)], expected)


def test_folds_never_split_a_person_even_across_data_sets(tmp_path):
    folders = [episodes_set(tmp_path / name, people=7, episodes=1) for name in "ab"]
    examples = gather_examples(extract(*folders))
    assert len(set(examples.facts["recording"])) == 14
    folds = deal_folds(examples)
    assert len(set(folds)) == 5
    assert len(set(zip(examples.people, folds, strict=True))) == 7


def test_both_of_werners_tables_stand_beside_the_published_figures(tmp_path):
    examples = gather_examples(extract(episodes_set(tmp_path, 2, SENSORS, episodes=1)))
    tables = werner_tables(examples, examples, repeats=0)
    generic = {row["name"]: row["cells"][0] for row in tables["table_i"] + tables["table_ii"]}
    published = [0.663, 0.689, 0.716, 0.708, 0.646, 0.716, 0.738, 0.579, 0.62, 0.741, 0.778]
    assert [cell["published"] for cell in generic.values()] == published
    assert all(cell["accuracy"]["value"] > 0.9 for cell in generic.values())
    assert generic["Forest, Butterworth"]["tested_against"] == "SVM, median"
    assert generic["All biosignals"]["tested_against"] in ("Skin conductance", "EMG", "ECG")
    assert generic["ECG"]["p"] is None


def test_a_fine_pain_scale_is_binned_and_no_pain_stays_apart():
    binned = binned_levels(np.arange(101.0))
    assert np.unique(binned).tolist() == [0, 13, 38, 63, 88]
