"""What each part of the face channel adds, and what it saves.

python -m benchmarks.face_parts DATA
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import cv2
import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from dolor.core.bundle.codec import load_bundle
from dolor.core.records import Frame, Image
from dolor.core.settings import VisionSettings
from dolor.core.vision import names
from dolor.core.vision.channel import FaceChannel
from dolor.core.vision.detect import Finder
from dolor.core.vision.fitting import Fitter
from dolor.core.vision.texture import aligned_face, lbp_histogram
from dolor.demo.simulation.patient import SensorNoise
from dolor.replay.readers import open_recording
from dolor_models import HAAR_CASCADE
from dolor_tools.bench.inputs import make_inputs
from dolor_tools.bench.stages import mean_cpu_s
from dolor_tools.data.corpus import default_cache
from dolor_tools.data.examples import gather_examples
from dolor_tools.data.public import data_argument
from dolor_tools.data.workers import workers
from dolor_tools.evaluate.summary import all_labels
from dolor_tools.measure.live import run_live
from dolor_tools.measure.metrics import auc_over_people
from dolor_tools.measure.pages import print_tables, write_option
from dolor_tools.measure.tables import Table, interval
from dolor_tools.shipped.accuracy.stills import fit_to_frame
from dolor_tools.shipped.accuracy.study import Study
from dolor_tools.shipped.accuracy.videos import labels_line

LIGHTS = {"0.08 of the light": 0.08, "0.15": 0.15, "As taken": 1.0, "Twice, clipped": 2.0}


def cpu_ms(call: Callable[[], object], count: int = 1) -> float:
    return 1e3 * mean_cpu_s(call, count)


def descriptors_of(signals: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names.DESCRIPTOR_NAMES if name.split(".")[1] in signals)


def feature_table(study: Study) -> Table:
    examples = gather_examples(study.posed())
    examples = examples[examples.having(["face"])]
    distances, actions = descriptors_of(names.DISTANCES), names.ACTION_NAMES
    rows = []
    for title, features in {
        "Werner's distances": distances,
        "Distances and gradients": distances + descriptors_of(names.GRADIENTS),
        "Distances, gradients and pose (all 399)": names.DESCRIPTOR_NAMES,
        "LBP": names.LBP_NAMES,
        "Actions": actions,
        "Actions and pose": actions + names.FRAME_POSE_NAMES,
        "Actions and LBP": actions + names.LBP_NAMES,
    }.items():
        inputs = examples.inputs([f"{name}:change" for name in features])
        forest = ExtraTreesClassifier(100, max_depth=6, random_state=0)
        folds = list(LeaveOneGroupOut().split(inputs, groups=examples.people))
        scores = cross_val_predict(forest, inputs, examples.pain, cv=folds, method="predict_proba")
        figure = auc_over_people(examples.people, examples.pain, scores[:, 1])
        rows.append([title, interval(figure, ".3f")])
    title = "Features: a forest trained on the development people, each left out in turn"
    return Table(title, ["Inputs", "AUC"], rows)


def shortcut_table(study: Study) -> Table:
    def per_frame_ms(video: Path, settings: VisionSettings) -> float:
        face = FaceChannel(study.bundle.face_model, settings)
        frames = (sample for sample in open_recording(video, []) if isinstance(sample, Frame))
        return np.mean([cpu_ms(lambda frame=frame: face.push(frame)) for frame in frames])

    rows = []
    with tempfile.TemporaryDirectory() as work:
        inputs = make_inputs(study.data, Path(work), 50)
        for title, settings in {
            "Default": VisionSettings(),
            "No frame selection": VisionSettings(skip_unchanged_frames=False),
            "No patch tracking": VisionSettings(track_between_key_frames=False),
            "Neither": VisionSettings(skip_unchanged_frames=False, track_between_key_frames=False),
        }.items():
            outcomes = run_live(study.posed(settings), study.bundle)
            costs = (
                f"{min(per_frame_ms(video, settings) for _ in range(5)):.3f}"
                for video in (inputs.talking, inputs.still)
            )
            rows.append([title, *costs, labels_line(title, all_labels(outcomes))[-1]])
    header = ["Setting", "ms a frame, talking", "ms a frame, still", "AUC, default bundle"]
    return Table("Frame selection and tracking", header, rows)


def point_operation_table(study: Study, frames: list[Image]) -> Table:
    fitter, noise = Fitter(study.bundle.face_model), SensorNoise()
    haar = cv2.CascadeClassifier(str(HAAR_CASCADE))
    lit = [[noise.add(cv2.convertScaleAbs(f, alpha=k)) for f in frames] for k in LIGHTS.values()]
    rows = []
    for name in ("identity", "log", "power", "auto"):
        finder = Finder(study.bundle.face_model, VisionSettings(point_operation=name), fitter)
        found = [np.mean([bool(finder.faces(f, 0, haar=True)) for f in each]) for each in lit]
        mapped = [finder.point_operation.apply(frame, frame) for frame in frames[:40]]
        jpeg_kb = np.mean([cv2.imencode(".jpg", picture)[1].size for picture in mapped]) / 1000
        haar_ms = np.mean([cpu_ms(lambda p=p: haar.detectMultiScale(p, 1.25, 2)) for p in mapped])
        rows.append([name, f"{jpeg_kb:.1f}", f"{haar_ms:.1f}", *(f"{f:.0%}" for f in found)])
    header = ["Table", "JPEG, kB", "Haar at QVGA, ms", *LIGHTS]
    note = f"The last four columns are the share of faces found in {len(frames)} of `fairface`."
    return Table("Point operations", header, rows, note)


def crop_table(study: Study, frame: Image) -> Table:
    fitter = Fitter(study.bundle.face_model)
    (key,) = Finder(study.bundle.face_model, VisionSettings(), fitter).faces(frame, 0, haar=True)
    rows = [
        [title, f"{picture.size:,}", f"{cpu_ms(lambda p=picture: lbp_histogram(p), 200):.3f}"]
        for title, picture in {"Whole frame": frame, "64x64 crop": aligned_face(key)}.items()
    ]
    return Table("The aligned crop", ["Picture", "Bytes", "LBP histogram, ms"], rows)


def tables(study: Study) -> Iterator[Table]:
    yield feature_table(study)
    yield shortcut_table(study)
    rows = study.unseen("fairface")[::4]
    yield point_operation_table(study, [fit_to_frame(study.data / row["name"])[0] for row in rows])
    yield crop_table(study, fit_to_frame(min(study.data.glob("london/*/neutral_front.jpg")))[0])


@click.command()
@data_argument("posed_pain", "pain_free_video", "london", "fairface")
@write_option
def main(data: Path, page: Path | None) -> None:
    cv2.setNumThreads(1)
    with workers():
        print_tables(tables(Study(data, default_cache(), load_bundle(), False)), page)


if __name__ == "__main__":
    main()
