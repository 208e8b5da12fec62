"""Writing a bundle."""

from pathlib import Path

from dolor.core.bundle.codec import Bundle, as_input_error, decode_bundle, encode_bundle
from dolor.files import write_atomically


def save_bundle(bundle: Bundle, path: Path) -> None:
    """Write the bundle, unsigned and with test vectors, unless it could not be loaded again."""
    with as_input_error(path):
        content = encode_bundle(bundle)
        decode_bundle(content)
        write_atomically(path, content)
