"""The frame rate against the time that there is."""

import numpy as np
import pytest

from dolor.device.governor import FrameRateGovernor
from dolor.device.hardware import host


def test_the_frame_rate_comes_back_ever_more_slowly():
    governor, rises_s = FrameRateGovernor(15), []
    for now_s in range(1000):
        before = governor.frames_per_s
        governor.note_frame(0.08)  # too slow for 15 a second, and fine for 10
        governor.review(now_s, 0)
        if governor.frames_per_s > before:
            rises_s.append(now_s)
        assert governor.frames_per_s in (10, 15)
    assert np.diff(rises_s).tolist() == [125, 245, 485]


@pytest.mark.parametrize(
    ("line", "files", "rate"),
    [
        ("0::/a", {"a/cpu.max": "10000 100000"}, 7.5),
        ("0::/a", {"a/cpu.max": "max 100000"}, 15),
        ("0::/a/b", {"a/b/cpu.max": "90000 100000", "a/cpu.max": "10000 100000"}, 7.5),
        ("1:cpu:/a", {"cpu/a/cpu.cfs_quota_us": "10000", "cpu/a/cpu.cfs_period_us": "100000"}, 7.5),
        ("1:cpu:/a", {"cpu/a/cpu.cfs_quota_us": "-1", "cpu/a/cpu.cfs_period_us": "100000"}, 15),
    ],
)
def test_a_small_cpu_quota_lowers_the_frame_rate_at_once(tmp_path, monkeypatch, line, files, rate):
    for name, content in {"own": line, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(host, "CGROUPS", tmp_path)
    monkeypatch.setattr(host, "OWN_CGROUPS", tmp_path / "own")
    governor = FrameRateGovernor(15, host.cpu_quota_cores())
    assert governor.frames_per_s == rate
    assert governor.reason == (None if rate == 15 else "the CPU quota is 10% of a core")
