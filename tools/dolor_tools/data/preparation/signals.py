"""The recipes of the public signal sets. Each takes its new folder, and then its sources."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import wfdb
from scipy.signal import butter, sosfiltfilt

from dolor.core.records import WINDOW_S, Floats
from dolor.replay.readers.physionet import read_wfdb
from dolor_tools.data.preparation.sources import find

LABEL_COLUMNS = ["subject", "recording", "start", "end", "label"]
LAB_RATE_HZ, EDA_RATE_HZ, WRIST_RATE_HZ = 100, 32, 4
HEAT_PEOPLE = [number for number in range(1, 41) if number % 10 not in (3, 6, 9)]
WRIST_PEOPLE = [number for number in HEAT_PEOPLE if number <= 35]
RUNS_A_DAY = 5
MAX_CLOCK_DISAGREEMENT_S = 0.1
RESPONSE_DELAY_S, QUIET_AFTER_S, QUIET_UNTIL_S = 1, 15, 325
MITDB_RECORDS = "101 106 108 109 112 114 115 116 118 119 122 124 201 203 205 207 208 209 215 220"
MITDB_RECORDS += " 223 230"
NOISY_RECORDS = {"118e24": 24, "118e18": 18, "118e12": 12, "118e06": 6, "118e00": 0, "118e_6": -6}
# The size of the first noisy stretch at 0 dB, in counts, which gives the published records' gains.
NOISE_STD_AT_0_DB = 461.34
CLEAN_START_S, NOISE_STRETCH_S = 300, 120
PRETERM_RATES_HZ = {"infant1": 250, "infant2": 500}


def heat_eda(out: Path, study: Path) -> None:
    labels, quiet = [], []
    for number in HEAT_PEOPLE:
        person = f"sub-{number:02}"
        for trace in find(study / "derivatives" / person, "*_scr.tsv"):
            stem = trace.name.removesuffix("_scr.tsv")
            session = stem.split("_")[1]
            onsets_s = _onsets_s(study / person / session / "func" / f"{stem}_events.tsv")
            if not onsets_s:
                continue
            run = (int(session[-2:]) - 1) * RUNS_A_DAY + int(stem[-2:])
            name = f"{person}/run-{run:02}.csv.gz"
            _write_signal(out / name, "eda", _slowed(pd.read_csv(trace).scr), EDA_RATE_HZ)
            for onset_s in onsets_s:
                response_s = onset_s + RESPONSE_DELAY_S
                labels.append((person, name, onset_s - WINDOW_S, onset_s, "none"))
                labels.append((person, name, response_s, response_s + WINDOW_S, "pain"))
            quiet.append((person, name, onsets_s[-1] + QUIET_AFTER_S, QUIET_UNTIL_S, "none"))
    _write_labels(out / "labels.csv", labels)
    _write_labels(out / "quiet.csv", quiet)


def _onsets_s(path: Path) -> list[float]:
    """Return the pulses' times on the trace, or none if the scanner's clock disagrees."""
    if not path.exists():
        return []
    events = pd.read_csv(path, sep="\t")
    onsets_s = events.onset_scr / LAB_RATE_HZ
    agree = np.ptp((onsets_s - events.onset).to_numpy()) <= MAX_CLOCK_DISAGREEMENT_S
    return onsets_s.tolist() if agree else []


def rest_eda(out: Path, wristbands: Path, neurokit: Path) -> None:
    traces = {}
    for name, file in ("lab-rest", "resting_8min"), ("lab-pictures", "eventrelated"):
        table = pd.read_csv(neurokit / "data" / f"bio_{file}_100hz.csv")
        traces[name] = _slowed(table.EDA), EDA_RATE_HZ
    for number in WRIST_PEOPLE:
        values = np.loadtxt(wristbands / "Raw_data" / f"S{number:02}" / "EDA.csv", skiprows=2)
        worn = values[10 * WRIST_RATE_HZ : -30 * WRIST_RATE_HZ]
        traces[f"wrist-{number:02}"] = worn, WRIST_RATE_HZ
    labels = []
    for name, (trace, rate_hz) in traces.items():
        _write_signal(out / f"{name}.csv.gz", "eda", trace, rate_hz)
        labels.append((name, f"{name}.csv.gz", 0, (len(trace) - 1) // rate_hz, "none"))
    _write_labels(out / "labels.csv", labels)


def _slowed(values: pd.Series) -> Floats:
    """Take out what is over 4 Hz, such as the scanner's ripple, and go from 100 Hz to 32."""
    smooth = sosfiltfilt(butter(4, 4, fs=LAB_RATE_HZ, output="sos"), values)
    samples = np.arange(len(smooth))
    return np.interp(np.arange(0, samples[-1], LAB_RATE_HZ / EDA_RATE_HZ), samples, smooth)


def mitdb(out: Path, database: Path) -> None:
    for record in MITDB_RECORDS.split():
        for suffix in "hea", "dat", "atr":
            shutil.copy(find(database, f"{record}.{suffix}")[0], out)


def nstdb(out: Path, database: Path, noises: Path) -> None:
    """Add electrode-motion noise to record 118 as PhysioNet's `nst` does: on and off, no steps."""
    header = find(database, "118.hea")[0]
    clean, noise = (read_wfdb(path, physical=False) for path in (header, find(noises, "em.hea")[0]))
    ecg, motion = clean.d_signal[:, 0] - clean.baseline[0], noise.d_signal[: clean.sig_len, 0]
    stretch = (np.arange(len(ecg)) / clean.fs - CLEAN_START_S) // NOISE_STRETCH_S
    added = np.cumsum(np.diff(motion, prepend=0) * ((stretch >= 0) & (stretch % 2 == 0)))
    added = added * NOISE_STD_AT_0_DB / added[stretch == 0].std()
    for name, ratio_db in NOISY_RECORDS.items():
        counts = np.round(ecg + added / 10 ** (ratio_db / 20)).astype(int)[:, None]
        scale = {"fmt": ["16"], "adc_gain": clean.adc_gain[:1], "baseline": [0]}
        wfdb.wrsamp(name, clean.fs, ["mV"], ["MLII"], d_signal=counts, write_dir=str(out), **scale)
        shutil.copy(header.with_suffix(".atr"), out / f"{name}.atr")


def preterm_ecg(out: Path, pieces: Path) -> None:
    for infant, rate_hz in PRETERM_RATES_HZ.items():
        for path in find(pieces / "exports", f"{infant}_segment?_ecg.txt"):
            segment = path.name.split("_")[1]
            _write_signal(out / infant / f"{segment}.csv.gz", "ecg", np.loadtxt(path), rate_hz)
            peaks = np.loadtxt(path.with_name(f"{infant}_{segment}_locmax_ecg.txt"))
            table = pd.DataFrame({"time": peaks / rate_hz})
            table.to_csv(out / infant / f"{segment}_peaks.csv", index=False)


def biosppy(out: Path, package: Path) -> None:
    for name in "ecg", "eda", "emg", "emg_1":
        counts = np.loadtxt(package / "examples" / f"{name}.txt")
        _write_signal(out / f"{name}.csv.gz", name[:3], counts, 1000)


def _write_signal(path: Path, signal: str, values: Floats, rate_hz: int) -> None:
    path.parent.mkdir(exist_ok=True)
    table = pd.DataFrame({"time": np.arange(len(values)) / rate_hz, signal: values.round(4)})
    table.to_csv(path, index=False)


def _write_labels(path: Path, rows: list) -> None:
    table = pd.DataFrame(rows, columns=LABEL_COLUMNS).astype({"start": float, "end": float})
    table = table.sort_values(["recording", "start"])
    table.to_csv(path, index=False, float_format="%.2f")
