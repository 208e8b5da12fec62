"""Files in place of sensors."""

import numpy as np

from dolor.core.records import Frame, SignalBlock
from dolor.device.playback import play_files
from tests.support.rtsp import encode


def test_each_file_loops_by_itself(tmp_path):
    video = encode(tmp_path / "face.mp4", (np.full((240, 320), 9 * n, np.uint8) for n in range(20)))
    for signal, seconds in (("eda", 3), ("ecg", 7)):
        rows = "".join(f"{n / 100},{1 + n / 1000}\n" for n in range(100 * seconds))
        (tmp_path / f"{signal}.csv").write_text(f"time,{signal}\n{rows}")
    playback = play_files(video, [tmp_path / "eda.csv", tmp_path / "ecg.csv"])
    samples = [sample for step in range(210) for sample in playback.poll(step / 10 + 0.01)]
    assert sum(isinstance(sample, Frame) for sample in samples) == 210
    for signal, seconds in (("eda", 3), ("ecg", 7)):
        blocks = [s for s in samples if isinstance(s, SignalBlock) and s.signal == signal]
        expected = np.tile(1 + np.arange(100 * seconds) / 1000, 21 // seconds)
        assert np.allclose(np.concatenate([block.values for block in blocks]), expected)
        assert np.allclose([b.start_s for b in blocks[1:]], [b.end_s for b in blocks[:-1]])
