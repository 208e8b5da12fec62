"""The service's log."""

import logging

from dolor.device.process import RepeatFilter


def test_a_repeated_line_is_held_back_and_counted():
    now_s, passed = 0.0, []
    quiet = RepeatFilter(lambda: now_s)
    for now_s in range(601):  # noqa: B007 - the clock reads it
        record = logging.makeLogRecord({"msg": "%s: lead off", "args": ("ecg",)})
        if quiet.filter(record):
            passed.append(record.getMessage())
    assert passed == ["ecg: lead off"] * 3 + ["ecg: lead off [597 repeats not logged]"]
