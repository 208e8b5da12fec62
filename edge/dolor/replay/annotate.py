"""The picture as the monitor sees it, with landmarks, action units, state and score drawn on."""

import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from dolor.core.errors import InputError
from dolor.core.records import Frame, State
from dolor.core.vision.records import FaceView
from dolor.core.vision.units import STRONGEST, action_units
from dolor.protocol.messages import AlertMessage, AssessmentMessage, BedMessage
from dolor.replay.readers.track import log, reading
from dolor.replay.readers.video import silence_decoders
from dolor.replay.summary import FULL_SCALE, STATE_NAMES, UNIT_LABELS, clock

FRAMES_PER_S = 15
WIDTH_PX, PICTURE_PX, PANEL_PX, UNITS_PX = 640, 480, 80, 224
SIZE_PX = (WIDTH_PX + UNITS_PX, PICTURE_PX + PANEL_PX)
_Colour = tuple[int, int, int]  # blue, green, red
_WHITE, _GREY, _DARK = (255, 255, 255), (170, 170, 170), (70, 70, 70)
_GREEN, _AMBER, _RED, _BLUE = (110, 220, 90), (0, 190, 255), (80, 80, 255), (255, 190, 110)
_STATE_COLOURS: dict[State, _Colour] = {
    "calibrating": _GREY,
    "no_signs": _GREEN,
    "pain_signs": _RED,
    "care": _BLUE,
    "cannot_assess": _AMBER,
}
_BAR_LEFT_PX, _BAR_WIDTH_PX = 330, 200
_ROW_PX = 32
_SUBPIXEL_BITS = 4


class _Ffmpeg:
    """Writes H.264 through the ffmpeg program. OpenCV's own wheels cannot."""

    def __init__(self, path: Path) -> None:
        source = "-f rawvideo -pix_fmt bgr24 -s {}x{} -r {} -i -".format(*SIZE_PX, FRAMES_PER_S)
        coding = "-c:v libx264 -preset veryfast -pix_fmt yuv420p -movflags +faststart"
        command = ["ffmpeg", *f"-v quiet -y {source} {coding}".split(), str(path.absolute())]
        self._path = path
        self._process: Any = subprocess.Popen(command, stdin=subprocess.PIPE)

    def write(self, picture: Any) -> None:
        with suppress(BrokenPipeError):  # `release` reports it
            self._process.stdin.write(picture)

    def release(self) -> None:
        self._process.communicate()
        if self._process.returncode:
            raise InputError(f"{self._path}: ffmpeg failed; it needs libx264, and room on the disk")


def _open_writer(path: Path) -> Any:
    """Browsers play H.264 and VP9, and not the MPEG-4 that OpenCV writes quickly."""
    if shutil.which("ffmpeg"):
        return _Ffmpeg(path)
    log.info("%s: with ffmpeg installed, this would be written many times faster", path)
    silence_decoders()
    vp9 = cv2.VideoWriter.fourcc(*"vp09")
    writer = cv2.VideoWriter(str(path.absolute()), cv2.CAP_FFMPEG, vp9, FRAMES_PER_S, SIZE_PX)
    if not writer.isOpened():
        raise InputError(f"{path}: cannot write a video here; install ffmpeg")
    return writer


def _put(canvas: Any, text: str, x: int, y: int, size: float, colour: _Colour) -> None:
    cv2.putText(canvas, text, (x, y), cv2.FONT_HERSHEY_DUPLEX, size, colour, 1, cv2.LINE_AA)


class Annotator:
    def __init__(self, path: Path, sources: Iterable[Path | None]) -> None:
        if path.suffix.lower() != ".mp4":
            raise InputError(f"{path}: the annotated video's name must end in .mp4")
        with reading(path):
            if path.exists() and any(map(path.samefile, filter(None, sources))):
                raise InputError(f"{path}: that is the video being read; choose another name")
            path.open("ab").close()
        self._writer = _open_writer(path)
        self._canvas: Any = np.zeros((SIZE_PX[1], SIZE_PX[0], 3), np.uint8)
        for row, (unit, name) in enumerate(UNIT_LABELS.items()):
            y = _ROW_PX * (row + 1)
            _put(self._canvas, f"{unit.upper()} {name}", WIDTH_PX + 10, y - 8, 0.42, _WHITE)
        self._written = 0
        self._assessment: AssessmentMessage | None = None
        self._alerts: dict[str, AlertMessage] = {}

    def note(self, message: BedMessage) -> None:
        self._write_until(message.time)
        if isinstance(message, AssessmentMessage):
            self._assessment = message
        elif message.active:
            self._alerts[message.id] = message
        else:
            self._alerts.pop(message.id, None)
        self._draw_panel(message.time)

    def draw(self, frame: Frame, view: FaceView | None, fault: str | None) -> None:
        """Call it after the frame has been pushed, so that the landmarks are this frame's."""
        self._write_until(frame.time_s)
        height, width = frame.luma.shape
        scale = min(WIDTH_PX / width, PICTURE_PX / height)
        size = max(1, round(width * scale)), max(1, round(height * scale))
        left, top = (WIDTH_PX - size[0]) // 2, (PICTURE_PX - size[1]) // 2
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        picture = self._canvas[:PICTURE_PX, :WIDTH_PX]
        picture[:] = 0
        resized = cv2.resize(frame.luma, size, interpolation=method)
        picture[top : top + size[1], left : left + size[0]] = cv2.cvtColor(
            resized, cv2.COLOR_GRAY2BGR
        )
        if view:
            points = ((view.points + 0.5) * scale - 0.5 + (left, top)) * 2**_SUBPIXEL_BITS
            for point, visibility in zip(points.astype(int).tolist(), view.visibility, strict=True):
                colour = _GREEN if visibility >= 0.5 and not fault else _AMBER
                cv2.circle(picture, point, 26, colour, -1, cv2.LINE_AA, _SUBPIXEL_BITS)
        self._draw_units(action_units(view.units) if view and not fault else {})
        self._draw_panel(frame.time_s)

    def close(self) -> None:
        self._writer.write(self._canvas)
        self._writer.release()

    def _write_until(self, time_s: float) -> None:
        """Repeat the last picture as needed, so that the video keeps the recording's time."""
        while self._written < round(time_s * FRAMES_PER_S):
            self._writer.write(self._canvas)
            self._written += 1

    def _draw_units(self, graded: dict[str, float]) -> None:
        """A unit that cannot be seen has no bar at all, so that it never looks relaxed."""
        for row, unit in enumerate(UNIT_LABELS, 1):
            bar = self._canvas[_ROW_PX * row - 3 : _ROW_PX * row + 4, WIDTH_PX + 10 : -10]
            share = graded.get(unit, np.nan) / FULL_SCALE.get(unit, STRONGEST)
            bar[:] = _DARK if share >= 0 else 0
            if share > 0:
                bar[:, : round(share * bar.shape[1])] = _WHITE if unit == "pspi" else _BLUE

    def _draw_panel(self, time_s: float) -> None:
        panel = self._canvas[PICTURE_PX:, :WIDTH_PX]
        panel[:] = 0
        put = partial(_put, panel)
        put(clock(time_s), 10, 28, 0.6, _GREY)
        if (shown := self._assessment) is None:
            return
        colour = _STATE_COLOURS[shown.state]
        put(STATE_NAMES[shown.state], 100, 28, 0.8, colour)
        put(shown.reason or ", ".join(shown.why), 10, 51, 0.45, _WHITE)
        if kinds := sorted({alert.kind for alert in self._alerts.values()}):
            put(f"{' and '.join(kinds)} alert".upper(), 10, 73, 0.55, _AMBER)
        if shown.score is None:
            return
        for share, fill in ((1.0, _DARK), (shown.score, colour)):
            panel[12:30, _BAR_LEFT_PX : _BAR_LEFT_PX + round(share * _BAR_WIDTH_PX)] = fill
        if shown.threshold is not None:
            mark = _BAR_LEFT_PX + round(shown.threshold * _BAR_WIDTH_PX)
            panel[8:34, mark - 1 : mark + 1] = _WHITE
        put(f"{shown.score:.2f}", _BAR_LEFT_PX + _BAR_WIDTH_PX + 16, 28, 0.8, _WHITE)
