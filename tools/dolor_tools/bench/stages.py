"""Where the CPU goes inside the pipeline, and the cost of its single parts."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from dolor.core.bundle.codec import Bundle
from dolor.core.features import FeatureExtractor
from dolor.core.monitor import Monitor
from dolor.core.records import SENSORS, Frame, Sample, Tick, Window
from dolor.core.settings import VisionSettings
from dolor.core.vision.layout import CROP_PX
from dolor.core.vision.networks import LandmarkNetwork
from dolor.demo.simulation.patient import portrait
from dolor.replay.readers import open_recording


@dataclass(frozen=True, slots=True)
class Stages:
    cpu_s: dict[str, float]
    slow_frame_s: float  # at the 99.9th percentile
    slow_assessment_s: float


def time_stages(bundle: Bundle, video: Path, signals: Path) -> Stages:
    """Run an extractor for each sensor, so that each one's cost stands apart."""
    extractors = {
        sensor: FeatureExtractor(bundle.face_model, VisionSettings(), set(SENSORS) - {sensor})
        for sensor in SENSORS
    }
    monitor = Monitor(bundle)
    spent: defaultdict[str, list[float]] = defaultdict(list)
    last_s = time.thread_time()

    def lap(stage: str) -> None:
        nonlocal last_s
        now_s = time.thread_time()
        spent[stage].append(now_s - last_s)
        last_s = now_s

    def close_windows(tick: Sample) -> None:
        windows: list[list[Window]] = []
        for sensor, extractor in extractors.items():
            windows.append(extractor.push(tick))
            lap("face features" if sensor == "face" else sensor)
        for parts in zip(*windows, strict=True):
            readings = {name: reading for part in parts for name, reading in part.readings.items()}
            monitor.push(Window(parts[0].time_s, readings))
        lap("forest")

    for sample in open_recording(video, [signals]):
        lap("decode")
        if isinstance(sample, Tick):
            close_windows(sample)
        elif isinstance(sample, Frame):
            extractors["face"].push(sample)
            lap("landmarks")
        else:
            for extractor in extractors.values():
                extractor.push(sample)
    per_window = np.sum([spent[s] for s in ("face features", "eda", "ecg", "emg", "forest")], 0)
    # The first frame and window load the models, which start-up time accounts for.
    slow = [float(np.quantile(laps[1:], 0.999)) for laps in (spent["landmarks"], per_window)]
    return Stages({stage: sum(laps) for stage, laps in spent.items()}, *slow)


def mean_cpu_s(call: Callable[[], object], count: int = 1) -> float:
    started_s = time.thread_time()
    for _ in range(count):
        call()
    return (time.thread_time() - started_s) / count


def _each_s(call: Callable[[], object], count: int) -> float:
    call()  # the first also pays for set-up
    return mean_cpu_s(call, count)


def time_networks(bundle: Bundle, peer_network: str) -> tuple[float, float]:
    ours = LandmarkNetwork(bundle.face_model["landmarks.tflite"])
    crop = portrait("calm")[0][:CROP_PX, :CROP_PX]
    theirs = Interpreter(peer_network, num_threads=1)
    theirs.allocate_tensors()
    given = theirs.get_input_details()[0]
    theirs.set_tensor(given["index"], np.random.default_rng(0).random(given["shape"], np.float32))
    return _each_s(lambda: ours.fit(crop), 1000), _each_s(theirs.invoke, 200)
