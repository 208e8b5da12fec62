"""One recording's tables, written a row at a time."""

import csv
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

from dolor.core.baseline import Baselines
from dolor.core.bundle.layers import load_as_run
from dolor.core.errors import InputError
from dolor.core.records import Assessment
from dolor.core.settings import MonitorSettings
from dolor.replay.analysis import (
    ALERT_COLUMNS,
    FACE_COLUMNS,
    FRAME_COLUMNS,
    VERDICT_COLUMNS,
    FrameResult,
    Replay,
)
from dolor.replay.inputs import ReplayInputs
from dolor.replay.readers import ReadOptions
from dolor.replay.readers.track import reading
from dolor_tools.extract.overview import Overview
from dolor_tools.extract.search import TABLE_ENDINGS, Found

_FACE_CELLS = ",".join(["%.2f"] * len(FACE_COLUMNS))
_FEATURES = slice(len(VERDICT_COLUMNS), None)


@dataclass(frozen=True, slots=True)
class Extractor:
    out: Path
    bundle: Path | None
    settings: MonitorSettings | None
    baselines: Baselines | None
    options: ReadOptions
    report: bool
    shows_seconds: bool  # a lone recording has its own progress bar

    def extract(self, found: Found) -> str | None:
        """Return why it failed, if it did, so that one bad file does not stop the others."""
        try:
            with reading(self.out / found.name), ExitStack() as stack:
                self._write(found, stack)
                if not self.report:
                    _remove_report(self.out / found.name)
        except InputError as error:
            return str(error)
        return None

    def _write(self, found: Found, stack: ExitStack) -> None:
        bundle = load_as_run(self.bundle) if self.bundle else None
        options = replace(self.options, every_frame=True)
        inputs = ReplayInputs(
            found.video, found.signals, options, bundle, self.settings, self.baselines
        )
        run, stem = Replay(inputs), self.out / found.name
        frames, windows, alerts = (stack.enter_context(_whole(stem, e)) for e in TABLE_ENDINGS)
        window_rows, alert_rows = (csv.writer(f, lineterminator="\n") for f in (windows, alerts))
        frames.write(",".join(FRAME_COLUMNS) + "\n")
        window_rows.writerow(run.window_columns)
        alert_rows.writerow(ALERT_COLUMNS)
        length_s = int(inputs.recording.duration_s or 0) or None
        hidden = None if self.shows_seconds else True
        bar = stack.enter_context(tqdm(total=length_s, unit="s", leave=False, disable=hidden))
        overview = Overview() if self.report else None
        face, face_cells = None, ""
        for result in run:
            if isinstance(result, FrameResult):
                if result.face != face:  # writing numbers costs as much as following a still face
                    face, face_cells = result.face, (_FACE_CELLS % result.face).replace("nan", "")
                time_s, is_found, _, measured, reason = result
                frames.write(f"{time_s:.4f},{is_found},{face_cells},{measured},{reason or ''}\n")
            elif isinstance(result, Assessment):
                cells = list(run.window_row(result).values())
                cells[_FEATURES] = ["" if v is None else f"{v:.7g}" for v in cells[_FEATURES]]
                window_rows.writerow(cells)
                bar.update()
            else:
                alert_rows.writerow(run.alert_row(result).values())
            if overview:
                overview.add(result)
        if overview:
            from dolor_tools.extract.report import render  # Matplotlib takes half a second

            stack.enter_context(_whole(stem, ".html")).write(render(found, inputs, overview))


def _remove_report(stem: Path) -> None:
    """An earlier run's report would contradict the new tables. Any other page is the user's."""
    page = stem.with_name(stem.name + ".html")
    if page.is_file() and b": dolor</title>" in page.read_bytes():
        page.unlink()


@contextmanager
def _whole(stem: Path, ending: str) -> Iterator[TextIO]:
    """A file gets its name only once it is whole, so half a table is never taken for a result."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    partial = stem.with_name(f".{stem.name}{ending}.partial")
    try:
        with partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
            yield file
        partial.replace(stem.with_name(stem.name + ending))
    finally:
        partial.unlink(missing_ok=True)
