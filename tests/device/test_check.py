"""What `dolor check` makes of what it sees."""

from dataclasses import replace

import numpy as np
import pytest

from dolor.core.vision.records import FaceView
from dolor.device.check.board import check_throttling
from dolor.device.check.mounting import judge_views


@pytest.mark.parametrize(
    ("change", "failed"),
    [
        ({}, []),
        ({"eye_span_px": 25}, ["face size"]),
        ({"angles_deg": lambda _: [(0, -45, 0)]}, ["face angle"]),
        ({"brightness": 15}, ["light"]),
        ({"brightness": 245}, ["light"]),
        ({"sharpness": 0}, ["blur"]),
    ],
)
def test_each_fault_of_the_mounting_is_told_apart(change, failed):
    view = replace(
        FaceView(np.zeros((66, 2)), np.ones(66), np.zeros(16), 60, lambda _: [(0, 0, 80)], 120, 5),
        **change,
    )
    assert [finding.check for finding in judge_views([view]) if finding.fix] == failed


@pytest.mark.parametrize(
    ("word", "verdicts"),
    [("0x0", ["ok", "ok"]), ("0x50005", ["fail", "fail"]), ("0x40000", ["ok", "warn"])],
)
def test_the_throttling_word_is_read(tmp_path, monkeypatch, word, verdicts):
    (tmp_path / "vcgencmd").write_text(f"#!/bin/sh\necho throttled={word}\n")
    (tmp_path / "vcgencmd").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert [finding.verdict for finding in check_throttling()][:2] == verdicts
