"""What a bundle holds, as plain data to print or compare."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from dolor.core.bundle import archive, signing
from dolor.core.bundle.codec import Bundle, as_input_error, decode_bundle
from dolor.core.bundle.layers import lay_over
from dolor.core.bundle.trailer import read_trailer
from dolor.core.heads.head import Head
from dolor_models import DEFAULT_BUNDLE


def describe_bundle(path: Path | None, running: Bundle | None = None) -> dict[str, Any]:
    """A partial bundle is described as laid over `running`, if that is given."""
    path = path or DEFAULT_BUNDLE
    content = archive.read_file(path)
    with as_input_error(path):
        trailer = read_trailer(content)
        key = trailer and signing.check_signature(content, {trailer.public_key})
        bundle = decode_bundle(content)
        partial = bundle.manifest.partial
        if partial and running:
            bundle = lay_over(running, bundle)
    return {
        **msgspec.json.decode(msgspec.json.encode(bundle.manifest)),
        "partial": partial,
        "digest": signing.digest_of(content),
        "bytes": len(content),
        "signed_by": key,
        "heads": {head.spec.name: _describe_head(head) for head in bundle.heads},
        "face_model": {name: _describe_bytes(part) for name, part in bundle.face_model.items()},
        "card": bundle.card,
    }


def flatten(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each leaf of nested objects under its dotted name."""
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from flatten(inner, f"{name}.{key}" if name else str(key))
    else:
        yield name, value


def is_headline(name: str) -> bool:
    """Of the results, which run to hundreds of figures, only each AUC is a headline."""
    return not name.startswith("results.") or name.endswith(".auc.value")


def printable(value: Any) -> str:
    """Return a value on one line, with no character that a terminal would obey."""
    if isinstance(value, float):
        return f"{value:.6g}"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else ascii(text)


def _describe_head(head: Head) -> dict[str, Any]:
    spec = msgspec.json.decode(msgspec.json.encode(head.spec))
    del spec["name"]
    arrays = head.classifier.arrays
    weights = b"".join(archive.encode_array(arrays[name]) for name in sorted(arrays))
    trees = {"trees": arrays["roots"].size} if "roots" in arrays else {}
    return {**spec, **trees, "weights": _describe_bytes(weights)}


def _describe_bytes(content: bytes) -> str:
    return f"{len(content)} bytes, SHA-256 {hashlib.sha256(content).hexdigest()[:16]}"
