"""A disk that is full, and the ways in which a file decays."""

import resource
from contextlib import contextmanager

DAMAGE = {
    "truncated": lambda content: content[: len(content) // 2],
    "emptied": lambda content: b"",
    "junk": lambda content: b"junk" * 5000,
    "one word": lambda content: content.replace(b'"raised"', b'"rAised"'),
}


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
