"""A live picture in the terminal, for aiming the camera over SSH."""

import contextlib
import shutil
import sys
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from dolor.core.faults import Fault
from dolor.core.records import Frame
from dolor.core.vision.records import FaceView

PERIOD_S = 0.2
FIRST_GREY, GREYS, GREEN = 232, 24, 46  # of the 256 terminal colours


def draw(frame: Frame, face: FaceView | None, fault: str | None, columns: int, rows: int) -> str:
    """Return the picture at two pixels to a character, with the face's points in green."""
    height, width = frame.luma.shape
    scale = min(columns / width, 2 * max(rows - 2, 1) / height)
    size = max(int(width * scale), 1), 2 * max(int(height * scale / 2), 1)
    small = cv2.resize(frame.luma, size, interpolation=cv2.INTER_AREA)
    colours = FIRST_GREY + small.astype(int) * GREYS // 256
    if fault is None and face is not None:
        x, y = np.clip(face.points * scale, 0, np.subtract(size, 1)).astype(int).T
        colours[y, x] = GREEN
        caption = f"eye span {face.eye_span_px:.0f} px, brightness {face.brightness:.0f}"
    else:
        caption = fault or Fault.NO_FACE
    lines = (
        "".join(f"\x1b[38;5;{top};48;5;{bottom}m▀" for top, bottom in zip(*pair, strict=True))
        for pair in zip(colours[::2].tolist(), colours[1::2].tolist(), strict=True)
    )
    return "\x1b[H" + "\x1b[0m\n".join([*lines, f"{caption}. Ctrl-C ends the preview.\x1b[K"])


@contextlib.contextmanager
def open_preview() -> Iterator[Callable[[Frame, FaceView | None, str | None], None]]:
    """Draw on the alternate screen, which leaves nothing in the terminal's history."""
    due_s = 0.0

    def show(frame: Frame, face: FaceView | None, fault: str | None) -> None:
        nonlocal due_s
        if frame.time_s >= due_s:
            due_s = (frame.time_s // PERIOD_S + 1) * PERIOD_S
            print(
                draw(frame, face, fault, *shutil.get_terminal_size()),
                end="",
                file=sys.stderr,
                flush=True,
            )

    print("\x1b[?1049h\x1b[?25l\x1b[2J", end="", file=sys.stderr, flush=True)
    try:
        yield show
    finally:
        print("\x1b[0m\x1b[2J\x1b[?25h\x1b[?1049l", end="", file=sys.stderr, flush=True)
