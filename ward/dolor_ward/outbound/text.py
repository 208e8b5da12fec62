"""Keeping what people and devices wrote as text."""

import re

_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def one_line(text: str) -> str:
    """A line break in a name or a note could pass for a header, a segment or another bed."""
    return _BREAKS.sub(" ", text).strip()
