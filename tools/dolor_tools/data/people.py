"""Knowing a bundle's training people again, without keeping their names in it."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence

import msgspec

from dolor.core.bundle.manifest import TRAINED_ON, Manifest
from dolor_tools.data.digests import digest
from dolor_tools.data.importers import Dataset, Stretch
from dolor_tools.data.importers.painmonit import WINDOW_INDEX

MAX_RECORDINGS = 32  # of one person
SAMPLED_BYTES = 1 << 16
DIGEST_LENGTH = 12


class _Person(msgspec.Struct):
    dataset: str
    name: str
    recordings: list[str]


def describe_people(datasets: Sequence[Dataset]) -> list[dict]:
    """Return digests of each person's name and recordings, for a manifest's `TRAINED_ON`."""
    return msgspec.to_builtins(
        [
            _Person(dataset.name, _name_digest(person), sorted(recordings)[:MAX_RECORDINGS])
            for dataset in datasets
            for person, recordings in _recording_digests(dataset).items()
        ]
    )


def training_people(manifest: Manifest, dataset: Dataset) -> dict[str, str]:
    """Return those of the data set's people who trained this model, each with the evidence."""
    known: list[_Person] = []
    with contextlib.suppress(msgspec.ValidationError):
        known = msgspec.convert(manifest.results.get(TRAINED_ON, []), list[_Person])
    names = {person.name for person in known}
    recordings = {recording for person in known for recording in person.recordings}
    unlisted = {data.name for data in manifest.training_data} - {p.dataset for p in known}
    found = {}
    for person, own in _recording_digests(dataset).items():
        if own & recordings:
            found[person] = "the same recording"
        elif _name_digest(person) in names:
            found[person] = "the same name"
        elif dataset.name in unlisted:
            found[person] = "a data set of the same name"
    return found


def _name_digest(person: str) -> str:
    return digest(person.casefold())[:DIGEST_LENGTH]


def _recording_digests(dataset: Dataset) -> dict[str, set[str]]:
    digests: dict[str, set[str]] = defaultdict(set)
    for row in {(row.subject, row.recording): row for row in dataset.rows}.values():
        digests[row.subject] |= _content_digests(row)
    return dict(sorted(digests.items()))


def _content_digests(row: Stretch) -> set[str]:
    """Digest the middle of each source, or of a folder's largest file. A copy gives the same."""
    digests = set()
    for source in filter(None, (row.video, *row.signals, row.features)):
        with contextlib.suppress(OSError, ValueError):  # whoever reads it says what is wrong
            if source.is_dir():
                source = max(sorted(source.iterdir()), key=lambda file: file.stat().st_size)
            with source.open("rb") as file:
                file.seek(max(source.stat().st_size - SAMPLED_BYTES, 0) // 2)
                middle = file.read(SAMPLED_BYTES)
            digests.add(digest(middle, row.extra.get(WINDOW_INDEX))[:DIGEST_LENGTH])
    return digests
