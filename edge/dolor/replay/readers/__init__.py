"""Files as sources of samples. Each format's reader is imported only when it is needed."""

from dolor.replay.readers.options import ReadOptions
from dolor.replay.readers.stored import read_windows
from dolor.replay.readers.timeline import Recording, open_recording, read_signal_blocks

__all__ = ["ReadOptions", "Recording", "open_recording", "read_signal_blocks", "read_windows"]
