"""Data sets as cached features, a person at a time."""

import contextlib
import io
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from joblib import delayed

from dolor.core.bundle.codec import Bundle, load_bundle
from dolor.core.errors import InputError
from dolor.core.records import Floats
from dolor.core.settings import VisionSettings
from dolor.core.vision.records import FaceModel
from dolor.files import write_atomically
from dolor.replay.readers.stored import describe
from dolor.replay.rerun import bundle_for
from dolor_tools.data.digests import code_digest, digest
from dolor_tools.data.importers import SCORED_LABELS, Dataset, Stretch
from dolor_tools.data.importers.painmonit import WINDOW_INDEX
from dolor_tools.data.tracks import FeatureTrack, extract_track
from dolor_tools.data.workers import private_folder, run_jobs

log = logging.getLogger(__name__)

_SHARED_CODE = (
    *(f"dolor/core/{name}.py" for name in ("features", "identity", "patient", "people", "ring")),
    *("dolor/core/records.py", "dolor/replay/readers"),
    *("dolor_tools/data/tracks.py", "dolor_tools/data/importers/painmonit.py"),
)


@dataclass(frozen=True, slots=True)
class Labelled:
    """A recording's features and its labels."""

    name: str
    rows: tuple[Stretch, ...]
    track: FeatureTrack
    calm_limits: FaceModel = field(default_factory=dict)  # see `Corpus`

    def labels(self, stride: int = 1) -> dict[int, Stretch]:
        """Return the row that labels each scored window. Where labels meet, the most pain wins."""
        scored = sorted((row for row in self.rows if row.label in SCORED_LABELS), key=pain_level)
        return {
            index: row
            for row in scored
            for index in self.track.labelled(row.start_s, row.end_s)[::-stride]
        }


def spans_s(rows: Iterable[Stretch], label: str, times_s: Floats) -> list[tuple[float, float]]:
    """Return the start and end of each of a recording's rows that has this label, in order."""
    end_s = float(times_s.max(initial=0))
    own = (row for row in rows if row.label == label)
    return sorted((row.start_s or 0, end_s if row.end_s is None else row.end_s) for row in own)


def pain_level(row: Stretch) -> float:
    return float(row.level or 1) if row.label == "pain" else 0.0


@dataclass(frozen=True, slots=True)
class Corpus:
    """For each person, each readable recording's labels and the file that caches its features."""

    people: dict[str, list[tuple[tuple[Stretch, ...], Path]]]
    unreadable: tuple[str, ...] = ()
    ends_s: dict[str, float] = field(default_factory=dict)  # of recordings to be cut short
    # The one part of the face model that bears on stored windows: it clamps their baselines.
    calm_limits: FaceModel = field(default_factory=dict)

    def recordings(self, person: str) -> list[Labelled]:
        loaded = []
        for rows, path in self.people[person]:
            with np.load(path) as stored:
                name, track = rows[0].recording, FeatureTrack.load(stored)
            if name in self.ends_s:
                track = track.until(self.ends_s[name])
            loaded.append(Labelled(name, rows, track, self.calm_limits))
        return loaded

    def only(self, people: Iterable[str]) -> "Corpus":
        return replace(self, people={person: self.people[person] for person in people})


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dolor"


def shipped_for(datasets: Sequence[Dataset]) -> Bundle:
    """Return the shipped bundle whose face model measured most of the stored features, if any."""
    folders = {row.features for dataset in datasets for row in dataset.rows if row.features}
    kinds: dict[tuple, list[Path]] = defaultdict(list)
    for folder in sorted(folders):
        about = describe(folder)
        kinds[about.version, about.face_model].append(folder)
    for alike in sorted(kinds.values(), key=len, reverse=True):
        with contextlib.suppress(InputError):
            return bundle_for(alike[0])
    return load_bundle()


def extract_corpus(
    datasets: Sequence[Dataset],
    face_model: FaceModel,
    vision: VisionSettings | None = None,
    cache: Path | None = None,
) -> Corpus:
    """Extract what the cache lacks. A recording that cannot be read is named and left out.

    People of the same name in several data sets are one person, so no split can leak through them.
    """
    vision = vision or VisionSettings()
    folder = private_folder((cache or default_cache()) / "features")
    face_key = digest(vision, *(part for member in sorted(face_model.items()) for part in member))
    labels: dict[tuple[str, Path], list[Stretch]] = defaultdict(list)
    missing: dict[Path, tuple[Stretch, bool]] = {}
    for number, dataset in enumerate(datasets, 1):
        prefix = f"{number}:{dataset.name}/" if len(datasets) > 1 else ""
        paths: dict[str, Path] = {}
        for row in dataset.rows:
            if row.recording not in paths:
                paths[row.recording] = path = _cache_path(folder, row, face_key, dataset.clips)
                if not path.exists():
                    missing[path] = row, dataset.clips
            own = labels[row.subject, paths[row.recording]]
            own.append(replace(row, recording=own[0].recording if own else prefix + row.recording))

    calls = (delayed(_extract)(row, face_model, vision, clips) for row, clips in missing.values())
    unreadable = {}
    for path, outcome in zip(missing, run_jobs(calls, len(missing), "features"), strict=True):
        if isinstance(outcome, str):
            log.warning("left out: %s", outcome)
            unreadable[path] = outcome
        else:
            _store(outcome, path)

    people = defaultdict(list)
    for (person, path), rows in labels.items():
        if path not in unreadable:
            people[person].append((tuple(rows), path))
            _warn_of_late_labels(rows, path)
    if not people:
        names = ", ".join(dataset.name for dataset in datasets)
        raise InputError(f"{names}: no recording could be read")
    calm_limits = {name: part for name, part in face_model.items() if name == "calm.npz"}
    return Corpus(dict(sorted(people.items())), tuple(unreadable.values()), {}, calm_limits)


def _warn_of_late_labels(rows: Sequence[Stretch], path: Path) -> None:
    if starts_s := [row.start_s for row in rows if row.start_s]:
        with np.load(path) as stored:
            end_s = stored["times_s"].max(initial=0)
        if late := sum(start_s >= end_s for start_s in starts_s):
            name = rows[0].recording
            log.warning("%s: ends at %g s, so %d later labels are left out", name, end_s, late)


def _extract(
    row: Stretch, face_model: FaceModel, vision: VisionSettings, clips: bool
) -> FeatureTrack | str:
    try:
        return extract_track(row, face_model, vision, clips)
    except (InputError, OSError) as error:
        return str(error)


def _store(track: FeatureTrack, path: Path) -> None:
    content = io.BytesIO()
    track.save(content)
    try:
        path.parent.mkdir(exist_ok=True)
        for outdated in path.parent.glob("*.npz"):
            outdated.unlink(missing_ok=True)
        write_atomically(path, content.getvalue())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; choose another --cache") from None


def _cache_path(folder: Path, row: Stretch, face_key: str, clips: bool) -> Path:
    """Name a folder after what is asked for, and its one file after what may change under it."""
    sources = [path.resolve() for path in (row.video, *row.signals, row.features) if path]
    asked = digest(
        *sources,
        face_key if row.video or row.features else "",
        clips,
        row.options,
        row.extra.get(WINDOW_INDEX),
    )
    code = [code_digest(name) for name in _SHARED_CODE]
    code += [code_digest("dolor/core/vision") if row.video else ""]
    code += [code_digest("dolor/core/biosignals") if row.signals else ""]
    return folder / asked / f"{digest(*code, *map(_stamps, sources))}.npz"


def _stamps(source: Path) -> list[tuple[str, int, int]]:
    """Return the name, size and time of the files that reading `source` may open."""
    if source.is_dir():
        files = list(source.iterdir())
    else:  # WFDB keeps its samples, and BIDS its rate, in a file beside the one named
        stem = source.name.removesuffix(".gz").rpartition(".")[0]
        files = [source, source.with_name(f"{stem}.dat"), source.with_name(f"{stem}.json")]
    stats = ((file.name, file.stat()) for file in sorted(files) if file.exists())
    return [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]
