"""Beds' recordings, copied into one folder and labelled from the ward's history."""

import itertools
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from dolor.core.errors import InputError
from dolor.core.records import WINDOW_S, Window
from dolor.files import write_atomically
from dolor.replay.readers import stored
from dolor.replay.readers.text import read_named_rows
from dolor_tools.data.digests import digest
from dolor_tools.data.importers.plain import LABELS_FILE
from dolor_tools.study.scores import SCORE_COLUMNS, SCORES_FILE, NurseScore, has_rows
from dolor_ward.exports import csv_chunks
from dolor_ward.history import History
from dolor_ward.labels import LABEL_COLUMNS, Placed, find_recordings, place, withdrawn_at_bed
from dolor_ward.marks import OBSERVED_S, marks

MARKER_FILE = "gathered.json"
FORMAT_VERSION = 1
MAX_COMFORT_GAP_S = 4 * 3600  # two calm scores further apart say nothing of the time between
_TABLES = {LABELS_FILE: LABEL_COLUMNS, SCORES_FILE: SCORE_COLUMNS}
_SIMULATED = b"Licence: none needed. SIMULATED patients: no evidence of accuracy.\n"
Rows = dict[str, list[dict]]  # of one recording, by table


@dataclass(slots=True)
class Gathered:
    recordings: dict[str, Rows] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    withdrawn: set[str] = field(default_factory=set)

    def table(self, name: str) -> list[dict]:
        return [row for rows in self.recordings.values() for row in rows[name]]


def gather(sources: Sequence[Path], history: History, kept_since: float, out: Path) -> Gathered:
    """Bring `out` up to date. The ward has forgotten what nurses said before `kept_since`.

    What an earlier run gathered stays, though its bed has since dropped it, and keeps its labels
    once the ward has dropped those. Only a withdrawal of consent removes it.
    """
    found = [folder for source in sources for folder in find_recordings(source)]
    _require_own_folder(out)
    earlier, gathered = _earlier_rows(out), Gathered()
    placed: dict[str, Placed] = {}
    for folder in [*(out / name for name in earlier), *found]:
        try:
            own = place(history, folder)
        except InputError as error:
            if out not in folder.parents:
                gathered.left_out.append(str(error))
                continue
            with suppress(InputError):  # a damaged copy does not say whose it is
                if withdrawn_at_bed(history, stored.describe(folder)):
                    gathered.withdrawn.add(f"./{folder.relative_to(out).as_posix()}")
            continue
        name = _name(own)
        if own.is_withdrawn(history):
            gathered.withdrawn.add(name)
        elif name not in placed or own.last_s > placed[name].last_s:
            placed[name] = own
    # Before the tables forget them, so that an interrupted run is finished by the next.
    for name in gathered.withdrawn:
        if (out / name).exists():
            shutil.rmtree(out / name)
    for name, rows in earlier.items():
        is_forgotten = name not in placed or placed[name].zero + placed[name].first_s < kept_since
        if is_forgotten and (out / name).is_dir():
            gathered.recordings[name] = rows
    for name, own in sorted(placed.items(), key=lambda item: item[1].zero + item[1].first_s):
        _copy(own, out / name)
        if name not in gathered.recordings:
            gathered.recordings[name] = _rows(history.of_stay(own.stay.id), own, name)
    for table, columns in _TABLES.items():
        write_atomically(out / table, b"".join(csv_chunks(columns, gathered.table(table))))
    if any(own.description.simulated for own in placed.values()):
        write_atomically(out / "SOURCE.txt", _SIMULATED)  # which reports and model cards quote
    return gathered


def _require_own_folder(out: Path) -> None:
    """Refuse a folder whose tables are someone's own work."""
    out.mkdir(0o700, parents=True, exist_ok=True)
    if not (out / MARKER_FILE).exists():
        if any(out.iterdir()):
            raise InputError(f"{out}: not empty, and not made by gather; name a new folder")
        write_atomically(out / MARKER_FILE, msgspec.json.encode({"version": FORMAT_VERSION}))


def _copy(placed: Placed, target: Path) -> None:
    if placed.folder != target:
        shutil.copytree(placed.folder, target, dirs_exist_ok=True)
    if placed.outlasts_stay:  # nothing of the next patient may stay in it
        run = itertools.takewhile(
            lambda item: not isinstance(item, Window) or item.time_s <= placed.last_s,
            stored.read_run(placed.folder),
        )
        write_atomically(target / stored.WINDOWS_FILE, b"".join(map(stored.pack, run)))
        if placed.description.video:
            about = msgspec.structs.replace(placed.description, video=False)
            write_atomically(target / stored.DESCRIPTION_FILE, msgspec.json.encode(about))
            (target / stored.SAMPLES_FILE).unlink(missing_ok=True)


def _name(placed: Placed) -> str:
    """Name a recording by when it began, so that each copy of it gets the same name."""
    about = placed.description
    began = digest(about.stay, about.uptime_id, about.uptime_s, about.started_at, placed.first_s)
    return f"./{placed.stay.bed}/{began[:12]}"


def _earlier_rows(out: Path) -> dict[str, Rows]:
    earlier: dict[str, Rows] = defaultdict(lambda: {table: [] for table in _TABLES})
    for table, columns in _TABLES.items():
        if (out / table).exists() and has_rows(out / table):
            for _, cells in read_named_rows(out / table, columns):
                earlier[cells["recording"]][table].append(cells)
    return {name: rows for name, rows in earlier.items() if stored.is_stored(out / name)}


def _rows(history: History, placed: Placed, name: str) -> Rows:
    labels = list(placed.label_rows(history, name))
    labels += [
        dict(zip(LABEL_COLUMNS, (placed.subject, name, *span_s, "unknown", ""), strict=True))
        for span_s in _unknown_spans_s(history, placed)
    ]
    scores = [
        NurseScore(placed.subject, name, *span_s, entry.scale, entry.total, entry.trigger)
        for entry in history.unstruck_entries(placed.stay.bed)
        if entry.scale and entry.total is not None and entry.trigger is not None
        # A minute that spans two recordings goes with the one that holds its middle.
        if placed.first_s < entry.time - OBSERVED_S / 2 - placed.zero <= placed.last_s
        if (span_s := placed.within(entry.time - OBSERVED_S, entry.time))
    ]
    labels.sort(key=lambda row: row["start"])
    return {LABELS_FILE: labels, SCORES_FILE: list(map(msgspec.structs.asdict, scores))}


def _unknown_spans_s(history: History, placed: Placed) -> Iterator[tuple[float, float]]:
    """Yield the time that is not known to be pain-free. There is always the first window's."""
    start_s, known_from_s = placed.first_s, placed.first_s + WINDOW_S
    for start, end in _comfortable_periods(history, placed.stay.bed):
        first_s, last_s = max(start - placed.zero, known_from_s), end - placed.zero
        if first_s < min(last_s, placed.last_s):
            if round(first_s, 1) > round(start_s, 1):
                yield round(start_s, 1), round(first_s, 1)
            start_s = known_from_s = last_s
    if round(start_s, 1) < placed.last_s:
        yield round(start_s, 1), placed.last_s


def _comfortable_periods(history: History, bed: str) -> list[tuple[float, float]]:
    """Return each no-pain mark, and the time from one sign of comfort to the next.

    Nurses score hours apart, so most pain is never labelled. A score under the trigger or an alarm
    marked false is a sign of comfort. Pain, or a treatment for it, breaks the run.
    """
    signs = [(m.start, m.end, m.label == "none") for m in marks(history, bed, 0, float("inf"))]
    spans = [(start, end) for start, end, is_calm in signs if is_calm]
    for entry in history.unstruck_entries(bed):
        if entry.kind == "treatment":
            signs.append((entry.time, entry.time, False))
        elif entry.trigger is not None:
            signs.append((entry.time - OBSERVED_S, entry.time, not entry.reaches_trigger))
    spans += [
        (earlier[0], later[1])
        for earlier, later in itertools.pairwise(sorted(set(signs)))
        if earlier[2] and later[2] and later[0] - earlier[1] <= MAX_COMFORT_GAP_S
    ]
    return sorted(spans)
