"""Finding the recordings among files and folders, and naming each."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dolor.core.errors import InputError
from dolor.replay.readers import ReadOptions, kinds, stored
from dolor.replay.readers.timeline import open_signals
from dolor.replay.readers.track import NoSignalError, reading

TABLE_ENDINGS = (".frames.csv", ".windows.csv", ".alerts.csv")
_SUFFIXES = kinds.SIGNAL_SUFFIXES | kinds.VIDEO_SUFFIXES | kinds.IMAGE_SUFFIXES
# These may well hold a recording's signals, so they are not passed over in silence.
_UNREAD_SUFFIXES = frozenset({".xlsx", ".xls", ".ods", ".mat", ".acq", ".adicht", ".xdf"})

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Found:
    name: Path  # of its tables, from the output folder
    video: Path | None
    signals: tuple[Path, ...]


def find_recordings(inputs: Sequence[Path], options: ReadOptions) -> list[Found]:
    """Files of one name in one folder, such as `a.mp4` and `a.csv`, are one recording.

    Letter case makes no other name, or the tables would overwrite each other on many disks.
    """
    groups: dict[Path, list[Path]] = {}
    names: dict[Path, Path] = {}
    spellings: dict[Path, Path] = {}
    seen = set()
    for given in inputs:
        with reading(given):
            given.stat()
        for path in _search(given, options) if given.is_dir() else [given]:
            if (whole := Path(os.path.abspath(path))) not in seen:  # noqa: PTH100 - keeps links
                seen.add(whole)
                key = whole if path.is_dir() else _bare(whole)
                key = spellings.setdefault(key.parent / key.name.casefold(), key)
                groups.setdefault(key, []).append(path)
                names.setdefault(key, path.relative_to(given).parent / key.name)
    if not groups:
        raise InputError(f"{inputs[0]}: no video, picture or signal file found")
    if max(Counter(str(name).casefold() for name in names.values()).values()) > 1:
        root = os.path.commonpath([key.parent for key in groups])
        names = {key: key.relative_to(root) for key in groups}
    return [found for key, paths in groups.items() for found in _joined(names[key], paths)]


def _bare(path: Path) -> Path:
    return (path.with_suffix("") if path.suffix.lower() == ".gz" else path).with_suffix("")


def _joined(name: Path, paths: list[Path]) -> list[Found]:
    pictures = [path for path in paths if path.is_dir() or kinds.is_picture(path)]
    signals = tuple(path for path in paths if path not in pictures)
    if len(pictures) < 2:
        return [Found(name, pictures[0] if pictures else None, signals)]
    return [Found(name.with_name(path.name), path, signals) for path in pictures]


def _search(folder: Path, options: ReadOptions) -> Iterator[Path]:
    with reading(folder):
        files = kinds.files_in(folder, _SUFFIXES)
        for file in kinds.files_in(folder, _UNREAD_SUFFIXES):
            log.warning("%s: passed over; save any signals in it as CSV", file)
        folders = sorted(path for path in folder.iterdir() if path.is_dir())
    is_timed = options.frames_per_s or (folder / "frames.csv").exists()
    if stored.is_stored(folder):
        yield folder
        return
    if is_timed and kinds.holds_pictures(folder):
        yield folder
        files = [file for file in files if file.suffix.lower() not in kinds.IMAGE_SUFFIXES]
    for file in files:
        if file not in folders and not file.name.endswith(TABLE_ENDINGS):
            if kinds.is_picture(file) or _holds_signals(file, options):
                yield file
            else:
                log.info("%s: holds no signal; passed over", file)
    for inner in folders:
        if not inner.name.startswith(".") and not _is_link_loop(inner):
            yield from _search(inner, options)


def _is_link_loop(folder: Path) -> bool:
    return folder.is_symlink() and any(map(folder.samefile, folder.absolute().parents))


def _holds_signals(file: Path, options: ReadOptions) -> bool:
    """A damaged file counts, so that it is reported in its turn."""
    logging.disable(logging.WARNING)  # and so is any doubt about it
    try:
        open_signals(file, options)
    except InputError as error:
        return not isinstance(error, NoSignalError)
    finally:
        logging.disable(logging.NOTSET)
    return True
