"""Score the device's R-peak detector and SleepECG's against the reference beats in DATA."""

import time
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import wfdb
from sleepecg import detect_heartbeats
from wfdb.processing import compare_annotations

from dolor.core.biosignals.beats import find_beats
from dolor.core.biosignals.spans import MARGIN_S
from dolor.core.features import FeatureExtractor
from dolor.core.records import WINDOW_S, Floats
from dolor.core.settings import VisionSettings
from dolor.replay.readers import open_recording, read_signal_blocks

TOLERANCE_MS = 150
BEAT_SYMBOLS = list("NLRBAaJSVrFejnE/fQ?")
FILES = {"mitdb": "*.hea", "nstdb": "*.hea", "preterm_ecg": "*/segment*.csv.gz"}


def reference_s(path: Path) -> Floats:
    if path.suffix != ".hea":
        return np.loadtxt(str(path).replace(".csv.gz", "_peaks.csv"), skiprows=1)
    marks = wfdb.rdann(str(path.with_suffix("")), "atr")
    return marks.sample[np.isin(marks.symbol, BEAT_SYMBOLS)] / marks.fs


def tallies(path: Path) -> Iterator[list[float]]:
    """Yield each detector's true, false and missed beats, and its CPU seconds."""
    blocks = [block for block in read_signal_blocks(path) if block.signal == "ecg"]
    whole, rate_hz = np.concatenate([block.values for block in blocks]), blocks[0].rate_hz
    detectors = (
        lambda: np.array(list(find_beats(blocks))),
        lambda: detect_heartbeats(whole, rate_hz) / rate_hz,
    )
    true_ms = np.rint(1000 * reference_s(path)).astype(int)
    for detect in detectors:
        started_s = time.process_time()
        found_ms = np.rint(1000 * detect()).astype(int)
        cpu_s = time.process_time() - started_s
        match = compare_annotations(true_ms, found_ms, TOLERANCE_MS + 1)
        yield [match.tp, match.fp, match.fn, cpu_s]


def rate_errors_bpm(path: Path) -> Iterator[float]:
    """Yield each window's error in heart rate, and NaN where the quality check drops it."""
    extractor, true_s = FeatureExtractor({}, VisionSettings()), reference_s(path)
    for window in (w for sample in open_recording(None, [path]) for w in extractor.push(sample)):
        ages_s = window.time_s - true_s
        inside_s = true_s[(ages_s > MARGIN_S) & (ages_s <= WINDOW_S)]
        if window.time_s >= WINDOW_S and len(inside_s) > 1:
            features = window.readings["ecg"].values
            yield np.nan if features is None else abs(features[0] - 60 / np.diff(inside_s).mean())


def line(name: str, both: Floats) -> str:
    cells = (
        f"F1 {2 * true / (2 * true + false + missed):.4f}"
        f" ({false:5.0f} false, {missed:4.0f} missed, {cpu_s:5.2f} s of CPU)"
        for true, false, missed, cpu_s in both
    )
    return "{:<18} dolor {}   SleepECG {}".format(name, *cells)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--each", is_flag=True, help="Print each record too.")
def main(data: Path, each: bool) -> None:
    for name, pattern in FILES.items():
        total, errors_bpm = np.zeros((2, 4)), []
        for path in sorted((data / name).glob(pattern)):
            both = np.array(list(tallies(path)))
            total += both
            errors_bpm += rate_errors_bpm(path)
            if each:
                click.echo(line(f"  {path.relative_to(data / name)}".partition(".")[0], both))
        click.echo(line(name, total))
        passed_bpm = np.array(errors_bpm)[~np.isnan(errors_bpm)]
        click.echo(
            f"{'':<18} {len(passed_bpm) / len(errors_bpm):.1%} of windows pass the quality check;"
            f" of those, {np.mean(passed_bpm <= 5):.1%} are within 5 beats/min"
        )


if __name__ == "__main__":
    main()
