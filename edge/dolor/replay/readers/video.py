"""Video files as grey frames, by their own time stamps and rotation."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2

from dolor.core.errors import InputError
from dolor.core.pacing import FrameLimit
from dolor.core.records import Frame, Image
from dolor.replay.readers.kinds import BARE_STREAM_SUFFIXES
from dolor.replay.readers.options import ReadOptions
from dolor.replay.readers.track import Timed, Track, end_at, log, require_next_time

_FAILED_GRABS_AT_END = 8  # one alone may be a damaged packet
_USUAL_FRAMES_PER_S = 25.0
_TEXT_ART = int.from_bytes(b"ansi", "little")  # FFmpeg will draw a text file as video


def silence_decoders() -> None:
    """Keep FFmpeg and OpenCV off standard error: what goes wrong is reported in our own words."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    if "OPENCV_LOG_LEVEL" not in os.environ:
        logging: Any = getattr(cv2.utils, "logging", cv2)  # it moved in OpenCV 4.13
        logging.setLogLevel(0)


def open_video(path: Path, options: ReadOptions) -> Track:
    probe = _open_at_first_frame(path)
    own_per_s, promised_frames = probe.get(cv2.CAP_PROP_FPS), probe.get(cv2.CAP_PROP_FRAME_COUNT)
    # FFmpeg gives a bare stream no length, and makes up 25 frames a second for it.
    is_untimed = promised_frames <= 0 and (
        path.suffix.lower() in BARE_STREAM_SUFFIXES
        or (probe.grab() and not probe.get(cv2.CAP_PROP_POS_MSEC))
    )
    probe.release()
    given_per_s = options.frames_per_s
    if is_untimed and not given_per_s:
        raise InputError(f"{path}: a bare stream with no times in it; give its rate with --fps")
    if given_per_s and not is_untimed:
        log.info("%s: read at --fps %g, in place of its own %.4g", path, given_per_s, own_per_s)
    period_s = 1 / (given_per_s or (own_per_s if 0 < own_per_s <= 1000 else _USUAL_FRAMES_PER_S))
    duration_s = promised_frames * period_s if promised_frames > 0 else None

    def read(start_s: float) -> Iterator[Timed]:
        capture = _open_at_first_frame(path)
        picture, limit = _GrabbedPicture(path, capture), FrameLimit(options.max_frames_per_s)
        frames, time_s = 0, 0.0
        for stamp_s in _grab_times(path, capture, period_s):
            time_s = frames / given_per_s if given_per_s else stamp_s
            frames += 1
            if limit.admits(time_s) or options.every_frame:
                picture.is_converted = False
                yield start_s + time_s, Frame(start_s + time_s, picture)
        # At a variable rate either promise alone may be a poor estimate.
        if duration_s and frames < promised_frames - 2 and time_s + period_s < duration_s - 0.5:
            log.warning("%s: cut short: pictures end at %.1f s of %.1f", path, time_s, duration_s)
        yield end_at(start_s + time_s + period_s)

    return Track(path, ("face",), read, duration_s)


class _GrabbedPicture:
    """Converts the frame last decoded to grey, which costs half as much again, only if called."""

    def __init__(self, path: Path, capture: cv2.VideoCapture) -> None:
        self._path, self._capture = path, capture
        self._colour: Any = None
        self._luma: Any = None
        self.is_converted = False

    def __call__(self) -> Image:
        if not self.is_converted:
            is_whole, self._colour = self._capture.retrieve(self._colour)
            if not is_whole:
                raise InputError(f"{self._path}: holds a picture that cannot be decoded")
            self._luma = cv2.cvtColor(self._colour, cv2.COLOR_BGR2GRAY, self._luma)
            self.is_converted = True
        return self._luma


def _open_at_first_frame(path: Path) -> cv2.VideoCapture:
    silence_decoders()
    # An absolute path cannot be taken for the name of a network protocol.
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    if not capture.grab() or capture.get(cv2.CAP_PROP_FOURCC) == _TEXT_ART:
        raise InputError(f"{path}: not a video, or too damaged or unfinished to decode")
    return capture


def _grab_times(path: Path, capture: cv2.VideoCapture, period_s: float) -> Iterator[float]:
    """Decode each frame in turn, and yield its time from the first."""
    first_ms = capture.get(cv2.CAP_PROP_POS_MSEC)
    time_s = 0.0
    yield time_s
    while any(capture.grab() for _ in range(_FAILED_GRABS_AT_END)):
        stamp_s = round((capture.get(cv2.CAP_PROP_POS_MSEC) - first_ms) / 1000, 6)
        # Frames flushed from the decoder at the end of an AVI carry no stamp.
        previous_s, time_s = time_s, stamp_s if stamp_s > time_s else time_s + period_s
        require_next_time(path, previous_s, time_s)
        yield time_s
