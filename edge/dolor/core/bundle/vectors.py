"""Test vectors: inputs with the outputs that they gave where the bundle was made."""

from collections.abc import Iterable, Mapping

import numpy as np

from dolor.core.heads.head import Head
from dolor.core.records import Floats
from dolor.core.vision.records import FaceModel

VECTORS_PER_HEAD = 8
HEAD_TOLERANCE_LOG_ODDS = 1e-4
FACE_TOLERANCE = 0.02
FACE_VECTOR = "face.network"  # no head's name has a dot


def make_vectors(heads: Iterable[Head], face_model: FaceModel) -> dict[str, Floats]:
    """Return for each head rows of inputs, each ending in its log-odds, and the face's outputs."""
    vectors = {}
    for head in heads:
        inputs = _probing_inputs(head)
        vectors[head.spec.name] = np.column_stack([inputs, _log_odds(head, inputs).round(6)])
    if face_model:
        vectors[FACE_VECTOR] = _fingerprint(face_model).round(3)
    return vectors


def check_shapes(heads: Iterable[Head], face: FaceModel, vectors: Mapping[str, Floats]) -> None:
    for head in heads:
        shape = vectors[head.spec.name].shape if head.spec.name in vectors else ()
        if shape != (VECTORS_PER_HEAD, len(head.spec.inputs) + 1):
            raise ValueError(f"head {head.spec.name} has no test vectors that fit it")
    if face and FACE_VECTOR not in vectors:
        raise ValueError("the face model has no test vector")


def run_vectors(heads: Iterable[Head], face: FaceModel, vectors: Mapping[str, Floats]) -> None:
    """Raise ValueError unless this machine gives the outputs that the bundle recorded."""
    for head in heads:
        rows = vectors[head.spec.name].astype(np.float64)
        found = _log_odds(head, rows[:, :-1])
        _compare(f"head {head.spec.name}", found, rows[:, -1], HEAD_TOLERANCE_LOG_ODDS)
    if face:
        _compare("the face model", _fingerprint(face), vectors[FACE_VECTOR], FACE_TOLERANCE)


def _compare(what: str, found: Floats, expected: Floats, tolerance: float) -> None:
    gap = np.abs(found - expected).max() if found.shape == expected.shape else np.inf
    if not gap <= tolerance:
        raise ValueError(f"{what} fails its test vectors: off by {gap:.2g}, over {tolerance:g}")


def _log_odds(head: Head, inputs: Floats) -> Floats:
    return np.array([head.judge(row)[0] for row in inputs])


def _fingerprint(face_model: FaceModel) -> Floats:
    # Imported here because it loads LiteRT and OpenCV.
    from dolor.core.vision.selftest import face_fingerprint

    return np.asarray(face_fingerprint(face_model), np.float64)


def _probing_inputs(head: Head) -> Floats:
    """Return rows that fall on both sides of the head's splits. The last has gaps."""
    random = np.random.RandomState(0)  # unlike a Generator, the same in every NumPy version
    shape = (VECTORS_PER_HEAD, len(head.spec.inputs))
    inputs = random.choice([-1, 1], shape) * 10 ** random.uniform(-2, 2, shape)
    arrays = head.classifier.arrays
    if "feature" in arrays and "threshold" in arrays:
        for row in inputs:
            splits = random.permutation(np.flatnonzero(np.abs(arrays["threshold"]) < 1e30))
            columns, first = np.unique(arrays["feature"].flat[splits], return_index=True)
            nudge = 1 + 0.05 * random.choice([-1, 1], len(columns))
            row[columns] = arrays["threshold"].flat[splits[first]] * nudge
    inputs[-1, ::2] = np.nan
    return inputs.astype(np.float32).astype(np.float64)
