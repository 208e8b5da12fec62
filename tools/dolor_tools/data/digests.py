"""Short names for things in the cache, which change when what they depend on does."""

import functools
import hashlib
from importlib.resources import files
from pathlib import Path


def digest(*parts: object) -> str:
    hashed = hashlib.blake2b(digest_size=12)
    for part in parts:
        hashed.update(part if isinstance(part, bytes) else repr(part).encode())
    return hashed.hexdigest()


@functools.cache
def code_digest(name: str) -> str:
    """Digest a source file or folder, named from its top package: "dolor/core/vision"."""
    package, _, inner = name.partition("/")
    path = Path(str(files(package))) / inner
    sources = sorted(path.rglob("*.py")) if path.is_dir() else [path]
    return digest(*(source.read_bytes() for source in sources))
