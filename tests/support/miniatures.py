"""Small simulated data sets, in the exact layouts of the restricted ones.

Pain raises skin conductance and darkens a patch of the picture. The pictures hold no face.
"""

from pathlib import Path

import cv2
import numpy as np

BIOVID_CLASSES = ("BL1", "PA1", "PA2", "PA3", "PA4")
PMED_COLUMNS = "Seconds;Bvp;Eda_E4;Tmp;Ibi;Hr;Resp;Eda_RB;Ecg;Emg;Heater [C];COVAS;Heater_cleaned"
PMCD_COLUMNS = "Seconds;Bvp;Eda_E4;Tmp;Resp;Eda_RB;Bvp_RB;Emg;Grip;Pain rates;Pain labels"
PMED_TEMPERATURES = (38.0, 42.5, 44.0, 45.5, 47.0)


def body_signals(times_s: np.ndarray, response: np.ndarray, seed: int = 0) -> np.ndarray:
    """Return rows of skin conductance (uS), ECG and EMG (mV)."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(3, len(times_s)))
    eda = 4 + rng.random() + response + 0.02 * np.sin(times_s + rng.random() * 6) + noise[0] / 2000
    beat_s = (times_s + rng.random()) % 0.8
    ecg = np.exp(-(((beat_s - 0.3) / 0.012) ** 2)) + 0.2 * np.exp(-(((beat_s - 0.55) / 0.05) ** 2))
    return np.array([eda, ecg + noise[1] / 100, noise[2] / 200])


def picture(shade: int = 128) -> np.ndarray:
    image = np.tile(np.linspace(0, 255, 64).astype(np.uint8), (48, 1))
    image[16:32, 24:40] = shade
    return image


def write_video(path: Path, frames: list[np.ndarray], frames_per_s: float = 25) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    size = frames[0].shape[::-1]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), frames_per_s, size)
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    writer.release()
    return path


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _write_table(path: Path, header: str, columns: list, delimiter: str) -> None:
    row = delimiter.join(["%.8g"] * len(columns)) + "\n"
    body = "".join(row % tuple(cells) for cells in np.column_stack(columns).tolist())
    if delimiter == ";":
        body = body.replace(".", ",").replace("nan", "")
    _write(path, f"{header}\n{body}")


def make_plain(folder: Path, people: int = 3, episodes: int = 4, rate_hz: int = 32) -> Path:
    """40 s at rest, and then a response every 20 s, in one file a person."""
    lines = ["subject,recording,start,end,label,level"]
    times_s = np.arange((40 + 20 * episodes) * rate_hz) / rate_hz
    for person in range(people):
        name, response = f"p{person + 1}", np.zeros(len(times_s))
        for onset_s in range(46, 40 + 20 * episodes, 20):
            response += np.interp(times_s - onset_s, [0, 4, 12], [0, 0.6, 0])
            lines.append(f"{name},{name}.csv,{onset_s - 5.5},{onset_s},none,0")
            lines.append(f"{name},{name}.csv,{onset_s + 0.5},{onset_s + 6},pain,1")
        eda = body_signals(times_s, response, person)[0]
        _write_table(folder / f"{name}.csv", "time,eda", [times_s, eda], ",")
    _write(folder / "labels.csv", "\n".join(lines) + "\n")
    return folder


def make_biovid(folder: Path, people: int = 3, repeats: int = 2, video: bool = False) -> Path:
    root = folder / "PartA"
    lines = ["subject_id\tsubject_name\tclass_id\tclass_name\tsample_id\tsample_name"]
    times_s = np.arange(2816) / 512
    header = "time\tgsr\tecg\temg_trapezius\temg_corrugator\temg_zygomaticus"
    for person in range(people):
        subject = "082315_w_60" if person == 0 else f"0101{person:02d}_m_30"
        for level, class_name in enumerate(BIOVID_CLASSES):
            for repeat in range(repeats):
                trial = (level - 1) % 5 * 20 + repeat + 1
                clip = f"{subject}-{class_name}-{trial:03d}"
                lines.append(
                    f"{person + 1}\t{subject}\t{level}\t{class_name}\t{len(lines)}\t{clip}"
                )
                response = np.interp(times_s, [1, 5], [0, 0.2 * level])
                eda, ecg, emg = body_signals(times_s, response, len(lines))
                stamps_us = np.floor(np.arange(1, 2817) * 1e6 / 512)
                columns = [stamps_us, eda, ecg * 1000, emg * 1000, 0 * eda, 0 * eda]
                path = root / "biosignals_raw" / subject / f"{clip}_bio.csv"
                _write_table(path, header, columns, "\t")
                if video:
                    frames = [picture(200 - 40 * level)] * 138
                    write_video(root / "video" / subject / f"{clip}.mp4", frames)
    _write(root / "starting_point" / "samples.csv", "\n".join(lines) + "\n")
    return folder


def make_unbc(folder: Path, people: int = 2, frames: int = 160, doubled: bool = False) -> Path:
    """Each person has a calm sequence, and one whose score reaches 4 near its end."""

    def top(name: str) -> Path:
        return folder / name / name if doubled else folder / name

    for person in range(people):
        code = f"ll{42 + person:03d}"
        for sequence, peak in ((f"{code}t1aaaff", 4), (f"{code}t1aaunaff", 0)):
            key = f"{code[2:]}-{code}/{sequence}"
            (top("Images") / key).mkdir(parents=True)
            for index in range(frames):
                name = f"{key}/{sequence}{index + 1:03d}"
                pspi = peak if index >= frames - 60 else 0
                cv2.imwrite(str(top("Images") / f"{name}.png"), picture(200 - 30 * pspi))
                _write(top("Frame_Labels") / "PSPI" / f"{name}_facs.txt", f"   {pspi:.7e}\n")
                units = f"   4.0e+00   {pspi:.1e}   0.0e+00   0.0e+00\n" if pspi else ""
                _write(top("Frame_Labels") / "FACS" / f"{name}_facs.txt", units)
                _write(top("AAM_landmarks") / f"{name}_aam.txt", "   1.2e+02   9.5e+01\n" * 66)
            for scale in ("AFF", "OPR", "SEN", "VAS"):
                _write(top("Sequence_Labels") / scale / f"{key}.txt", f"   {peak:.1e}\n")
    return folder


def make_pmed(folder: Path, people: int = 2, repeats: int = 1) -> Path:
    """A 10 s stimulus every 30 s from second 40, then one cut short, which must be left out."""
    count = 5 * repeats
    times_s = np.arange((50 + 30 * count) * 250) / 250
    for person in range(people):
        heater, response = np.full(len(times_s), 32.0), np.zeros(len(times_s))
        for index in range(count):
            rank, onset_s = (index * 2 + person) % 5, 40 + 30 * index
            heater[onset_s * 250 : (onset_s + 10) * 250] = PMED_TEMPERATURES[rank] + person / 2
            response += np.interp(times_s - onset_s, [1, 10, 14], [0, 0.3 * rank, 0])
        heater[-8 * 250 : -4 * 250] = 49
        eda, ecg, emg = body_signals(times_s, response, person)
        one, none = np.ones(len(times_s)), np.full(len(times_s), np.nan)
        columns = [times_s, one, eda / 10, 31 * one, none, 75 * one, one, eda, ecg, emg]
        columns += [heater + 0.1, np.round(response * 60), heater]
        path = folder / "PMHDB" / "raw-data" / f"S_{person + 1:02d}-synchronised-data.csv"
        _write_table(path, PMED_COLUMNS, columns, ";")
    return folder


def make_pmed_arrays(folder: Path, people: int = 2, repeats: int = 2) -> Path:
    times_s = np.arange(2500) / 250
    classes = np.tile(np.arange(6), people * repeats)
    windows = np.zeros((len(classes), 2500, 6, 1))
    for index, heat_class in enumerate(classes):
        response = times_s * 0.03 * max(0, heat_class - 1)
        windows[index, :, 3:, 0] = body_signals(times_s, response, index).T
    root = folder / "np-dataset"
    root.mkdir(parents=True)
    np.save(root / "X.npy", windows)
    np.save(root / "y_heater.npy", np.eye(6)[classes])
    np.save(root / "y_covas.npy", np.eye(5)[np.maximum(classes - 1, 0)])
    np.save(root / "subjects.npy", np.repeat(np.arange(people), 6 * repeats))
    return folder


def make_pmcd(folder: Path, people: int = 2) -> Path:
    """Ratings of 0, 1 and 2 at seconds 40, 47 and 54. The first person comes twice."""
    for visit in ["P01_2", *(f"P{person + 1:02d}_1" for person in range(people))]:
        root = folder / "PMPDB" / "raw-data" / visit
        for name, seconds in ((f"{visit}_runUp.csv", 45), (f"{visit}.csv", 62)):
            times_s = np.arange(seconds * 250) / 250
            labels = np.full(len(times_s), np.nan)
            if seconds > 45:
                labels[[40 * 250, 47 * 250, 54 * 250]] = 0, 1, 2
            response = np.interp(times_s, [44, 58], [0, 2.0 * (seconds > 45)])
            eda, _, emg = body_signals(times_s, response, sum(name.encode()))
            one = np.ones(len(times_s))
            columns = [
                times_s,
                one,
                eda / 10,
                31 * one,
                one,
                eda,
                one,
                emg,
                one,
                labels * 4,
                labels,
            ]
            _write_table(root / name, PMCD_COLUMNS, columns, ";")
        _write(root / "noPainThreshold.txt", "2")
        _write(root / "severePainThreshold.txt", "7")
    return folder
