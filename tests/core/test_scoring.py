from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dolor.config import Config
from dolor.core.bundle.codec import load_bundle
from dolor.core.features import named_features
from dolor.core.heads.fusion import fuse
from dolor.core.heads.head import HeadSpec, log_odds
from dolor.core.monitor import Monitor
from dolor.core.records import Frame, SensorFault, SignalBlock, Tick
from dolor.core.settings import BedSettings
from dolor.demo.simulation.patient import SimulatedPatient
from dolor.demo.simulation.signals import SimulatedSignals
from tests.support.beds import assessments_in

BUNDLE = load_bundle()


def assess(samples, config=None):
    monitor = Monitor(BUNDLE, config)
    return [assessment for sample in samples for assessment in assessments_in(monitor.push(sample))]


def features(assessments):
    return [named_features(assessment.window) for assessment in assessments]


def test_samples_that_run_ahead_of_the_tick_do_not_leak_into_earlier_windows():
    samples = list(SimulatedPatient().samples(40))
    ticks_last = sorted(samples, key=lambda sample: isinstance(sample, Tick))
    assert features(assess(ticks_last)) == features(assess(samples))


@settings(max_examples=10)
@given(st.lists(st.integers(1, 8 * 512 - 1), max_size=12, unique=True))
def test_features_do_not_depend_on_how_signals_are_chunked(cuts):
    blocks = SimulatedSignals(0).blocks(0, 8, 0)
    pieces = [
        SignalBlock(block.signal, start / 512, 512, values)
        for block in blocks
        for start, values in zip(
            [0, *sorted(cuts)], np.split(block.values, sorted(cuts)), strict=True
        )
    ]
    assert features(assess([*pieces, Tick(8)])) == features(assess([*blocks, Tick(8)]))


def test_signals_alone_score_but_never_look_calm():
    last = assess(s for s in SimulatedPatient().samples(40) if not isinstance(s, Frame))[-1]
    assert (last.state, last.reason) == ("cannot_assess", "sensors cannot alert")
    assert not last.can_alert
    assert 0 <= last.score <= 1
    assert 50 < last.vitals["heart_rate_bpm"] < 100


def test_leaving_unread_features_out_changes_no_score_and_no_baseline():
    samples = list(SimulatedPatient(script=(("calm", 70), ("pain", 20)), signals=False).samples(80))
    full, lean = Monitor(BUNDLE), Monitor(BUNDLE)
    lean.measures_everything = False
    seen = [assessments_in([o for s in samples for o in each.push(s)]) for each in (full, lean)]
    assert [a.score for a in seen[0]] == [a.score for a in seen[1]]
    np.testing.assert_equal(full.baselines["face"].history, lean.baselines["face"].history)
    assert None in features(seen[1])[45].values() and None not in features(seen[0])[45].values()


def test_no_input_at_all_is_stale_data():
    (only,) = assess([Tick(1)])
    assert (only.state, only.reason, only.score) == ("cannot_assess", "stale data", None)


def test_a_drivers_fault_drops_its_sensor_for_as_long_as_it_lasts():
    faults = [SensorFault(33.5, "face", "frozen picture"), SensorFault(36.5, "face", None)]
    assessments = assess([*faults, *SimulatedPatient(signals=False).samples(38)])
    assert [a.reason for a in assessments[32:]] == [None, *["frozen picture"] * 3, None, None]


def test_a_paralysed_face_is_ignored():
    config = Config(bed=BedSettings(profile="paralysed"))
    last = assess(SimulatedPatient().samples(35), config)[-1]
    assert set(last.sensors) == {"eda", "ecg"}
    assert last.state == "cannot_assess"


@given(st.floats(-9, 9), st.floats(-9, 9))
def test_a_head_that_cannot_alert_neither_vetoes_nor_raises(face_odds, eda_odds):
    face = HeadSpec("face", ("face",), ("x",), 0.5, True)
    eda = HeadSpec("eda", ("eda",), ("x",), 0.8, False)
    alone, threshold = fuse([(face, face_odds)], {})
    joined, joined_threshold = fuse([(face, face_odds), (eda, eda_odds)], {})
    assert joined_threshold == threshold
    assert joined >= alone
    assert joined < threshold or face_odds > log_odds(threshold) - 0.31


def test_scores_do_not_depend_on_the_frame_rate():
    samples = list(SimulatedPatient(signals=False).samples(70))
    slow = [s for s in samples if not isinstance(s, Frame) or round(s.time_s * 10) % 2 == 0]
    doubled = [
        each
        for s in samples
        for each in ([s, replace(s, time_s=s.time_s + 0.05)] if isinstance(s, Frame) else [s])
    ]
    scores = [assess(stream)[-1].score for stream in (samples, slow, doubled)]
    assert np.ptp(scores) < 0.05
