"""Video files as grey frames, by their own time stamps and rotation."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2

from dolor.core.errors import InputError
from dolor.core.pacing import FrameLimit
from dolor.core.records import Frame
from dolor.replay.readers.options import ReadOptions
from dolor.replay.readers.track import (
    Timed,
    Track,
    end_at,
    log,
    reading,
    require_next_time,
    warn_cut_short,
)

_FAILED_GRABS_AT_END = 8  # one alone may be a damaged packet
_USUAL_FRAMES_PER_S = 25.0
_TEXT_ART = int.from_bytes(b"ansi", "little")  # FFmpeg will draw a text file as video
_WMV_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MPEG_PACK = b"\0\0\1\xba"
_MPEG_PACKET = re.compile(rb"\0\0\x01[\xbb-\xef](..)", re.DOTALL)  # a stream's number, and a length
_END_BYTES = 1 << 16
_PLANAR_FORMATS = {int.from_bytes(tag, "little") for tag in (b"I420", b"Y42B", b"444P", b"Y800")}


def silence_decoders() -> None:
    """Keep FFmpeg and OpenCV off standard error: what goes wrong is reported in our own words."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    if "OPENCV_LOG_LEVEL" not in os.environ:
        logging: Any = getattr(cv2.utils, "logging", cv2)  # it moved in OpenCV 4.13
        logging.setLogLevel(0)


def open_video(path: Path, options: ReadOptions) -> Track:
    probe = _open_at_first_frame(path, in_colour=True)
    frames_per_s = probe.get(cv2.CAP_PROP_FPS)
    period_s = 1 / (frames_per_s if 0 < frames_per_s <= 1000 else _USUAL_FRAMES_PER_S)
    promised_frames = probe.get(cv2.CAP_PROP_FRAME_COUNT)
    duration_s = promised_frames * period_s if promised_frames > 0 else None
    is_planar = probe.get(cv2.CAP_PROP_CODEC_PIXEL_FORMAT) in _PLANAR_FORMATS
    decoded, first_picture = probe.retrieve()
    first_grey = cv2.cvtColor(first_picture, cv2.COLOR_BGR2GRAY) if decoded and is_planar else None
    probe.release()

    def read(start_s: float) -> Iterator[Timed]:
        capture, to_luma = _open_for_luma(path, first_grey)
        limit = FrameLimit(options.max_frames_per_s)
        picture: Any = None
        luma: Any = None
        frames, time_s = 0, 0.0
        try:
            for time_s in _grab_times(path, capture, period_s):
                frames += 1
                if not limit.admits(time_s):
                    continue
                decoded, picture = capture.retrieve(picture)
                if decoded:
                    luma = to_luma(picture, luma)
                    yield start_s + time_s, Frame(start_s + time_s, luma)
        finally:
            capture.release()
        # At a variable rate either promise alone may be a poor estimate.
        if duration_s and frames < promised_frames - 2 and time_s + period_s < duration_s - 0.5:
            log.warning("%s: cut short: pictures end at %.1f s of %.1f", path, time_s, duration_s)
        elif _breaks_off(path):
            warn_cut_short(path)
        yield end_at(start_s + time_s + period_s)

    return Track(path, ("face",), read, duration_s)


def _breaks_off(path: Path) -> bool:
    """Check the sizes stated in wmv and mpg files, whose length FFmpeg takes from what is there."""
    with reading(path), path.open("rb") as file:
        head, size = file.read(_END_BYTES), path.stat().st_size
        file.seek(max(0, size - _END_BYTES))
        tail = file.read()
    if head.startswith(_MPEG_PACK) and (packets := list(_MPEG_PACKET.finditer(tail))):
        return packets[-1].end() + int.from_bytes(packets[-1][1], "big") > len(tail)
    return size < int.from_bytes(head.partition(_WMV_FILE_PROPERTIES)[2][24:32], "little")


def _open_for_luma(
    path: Path, first_grey: Any
) -> tuple[cv2.VideoCapture, Callable[[Any, Any], Any]]:
    """Take the decoder's Y plane as it is, which spares a trip through colour.

    OpenCV does not say whether the plane runs from 16 or from 0, so its first frame is compared
    with the same frame by way of colour. Where that settles nothing, every frame goes that way.
    """
    if first_grey is not None:
        capture = _open_at_first_frame(path, in_colour=False)
        decoded, plane = capture.retrieve()
        if decoded and plane.shape == first_grey.shape:
            limited = cv2.absdiff(_stretch(plane, None), first_grey) <= 2
            full = cv2.absdiff(plane, first_grey) <= 2
            for_limited, for_full = (limited & ~full).mean(), (full & ~limited).mean()
            if for_limited > 0.05 + 4 * for_full:
                return capture, _stretch
            if for_full > 0.05 + 4 * for_limited:
                return capture, lambda picture, _: picture
        capture.release()
    capture = _open_at_first_frame(path, in_colour=True)
    return capture, lambda picture, luma: cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY, luma)


def _stretch(plane: Any, luma: Any) -> Any:
    return cv2.addWeighted(plane, 255 / 219, plane, 0, -16 * 255 / 219, luma)


def _open_at_first_frame(path: Path, in_colour: bool) -> cv2.VideoCapture:
    silence_decoders()
    # An absolute path cannot be taken for the name of a network protocol.
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    capture.set(cv2.CAP_PROP_CONVERT_RGB, int(in_colour))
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
