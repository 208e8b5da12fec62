"""Time files to features on generated clips in BioVid's form, and scale to its 8,700."""

import subprocess
import tempfile
import time
from pathlib import Path

import click
import cv2
import numpy as np

from dolor.core.bundle.codec import load_bundle
from dolor.core.records import WINDOW_S, Frame
from dolor.demo.simulation.patient import SimulatedPatient
from dolor.demo.simulation.signals import SimulatedSignals
from dolor_tools.data.corpus import extract_corpus
from dolor_tools.data.importers import load_dataset

BIOVID_CLIPS = 8700
CORES = 2


def write_video(path: Path, width: int, height: int, seed: int) -> None:
    patient = SimulatedPatient(seed, [("calm", 2), ("pain", 4)], signals=False)
    frames = (s.luma.tobytes() for s in patient.samples(WINDOW_S) if isinstance(s, Frame))
    command = "ffmpeg -v error -f rawvideo -pix_fmt gray -s 320x240 -r 10 -i - -r 25"
    command += f" -s {width}x{height} -t {WINDOW_S} -pix_fmt yuv420p -c:v libx264 -preset veryfast"
    subprocess.run([*command.split(), str(path)], input=b"".join(frames), check=True)


def write_clips(root: Path, count: int, width: int, height: int) -> None:
    for folder in ("starting_point", "video/p", "biosignals_raw/p"):
        (root / folder).mkdir(parents=True)
    lines = ["subject_name\tclass_name\tsample_name"]
    write_video(root / "clip.mp4", width, height, seed=0)
    for number in range(count):
        lines.append(f"p\t{'PA4' if number % 5 else 'BL1'}\tc{number}")
        (root / f"video/p/c{number}.mp4").hardlink_to(root / "clip.mp4")
        blocks = SimulatedSignals(number).blocks(0, WINDOW_S, pain=number % 5 / 4)
        eda, ecg, emg = (block.values for block in blocks)
        table = np.column_stack([np.arange(len(eda)) * 1e6 // 512, eda, ecg * 1e3, emg * 1e3])
        header = "time\tgsr\tecg\temg_trapezius"
        path = root / f"biosignals_raw/p/c{number}_bio.csv"
        np.savetxt(path, table, "%.7g", "\t", header=header, comments="")
    (root / "starting_point/samples.csv").write_text("\n".join(lines))


@click.command()
@click.option("--clips", default=40, show_default=True)
@click.option("--size", type=(int, int), default=(320, 240), show_default=True)
def main(clips: int, size: tuple[int, int]) -> None:
    cv2.setNumThreads(1)
    face_model = load_bundle().face_model
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_clips(folder / "PartA", clips, *size)
        started_s = time.process_time()
        corpus = extract_corpus([load_dataset(folder)], face_model, cache=folder / "cache")
        each_s = (time.process_time() - started_s) / clips
        tracks = [recording.track for recording in corpus.recordings("p")]
    good = {s: sum(len(track.values[s]) for track in tracks) for s in tracks[0].values}
    print(f"{clips} simulated clips at {size[0]}x{size[1]}; windows with features: {good}")
    minutes = each_s * BIOVID_CLIPS / CORES / 60
    print(f"{each_s:.3f} CPU s a clip: {minutes:.1f} min for {BIOVID_CLIPS} on {CORES} cores")


if __name__ == "__main__":
    main()
