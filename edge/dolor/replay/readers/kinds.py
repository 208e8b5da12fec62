"""What a path holds, as far as its name tells."""

from pathlib import Path

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".tif", ".tiff", ".webp"}
)
BARE_STREAM_SUFFIXES = frozenset({".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"})
VIDEO_SUFFIXES = BARE_STREAM_SUFFIXES | frozenset(
    {".avi", ".mp4", ".wmv", ".mov", ".mpg", ".mpeg", ".mkv", ".webm", ".m4v", ".flv", ".mts"}
)
EDF_SUFFIXES = frozenset({".edf", ".bdf", ".rec"})
SIGNAL_SUFFIXES = EDF_SUFFIXES | {".csv", ".tsv", ".txt", ".gz", ".hea"}


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES


def holds_pictures(path: Path) -> bool:
    return bool(files_in(path, IMAGE_SUFFIXES)) if path.is_dir() else is_picture(path)


def files_in(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    """Leave out hidden files, such as the `._` twins that macOS writes."""
    return sorted(
        file
        for file in folder.iterdir()
        if file.suffix.lower() in suffixes and not file.name.startswith(".")
    )
