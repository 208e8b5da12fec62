"""Ed25519 keys and signatures. Only code that signs or checks imports this, and so PyNaCl."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey

from dolor.core.bundle.trailer import body_length, body_of, line_start, read_trailer
from dolor.core.errors import InputError

MAX_KEY_BYTES = 4096
_KEY_LINE = re.compile(r"\s*dolor-ed25519-(private|public)-1\s+([0-9a-f]{64})\s*")


def key_id(public_key: bytes) -> str:
    """Return the start of the key as its `.pub` file spells it."""
    return public_key.hex()[:16]


def digest_of(content: bytes) -> str:
    """Return a bundle's identity: the SHA-256 of its archive, whoever signed it."""
    return hashlib.sha256(memoryview(content)[: body_length(content)]).hexdigest()


def generate_key(path: Path) -> bytes:
    """Write a private key to `path` and its public half beside it, and return that half."""
    public_path = Path(f"{path}.pub")
    for taken in (path, public_path):
        if os.path.lexists(taken):
            raise InputError(f"{taken}: already exists, and a key is never overwritten")
    key = SigningKey.generate()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(f"dolor-ed25519-private-1 {bytes(key).hex()}\n")
        public_path.write_text(f"dolor-ed25519-public-1 {bytes(key.verify_key).hex()}\n")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return bytes(key.verify_key)


def read_private_key(path: Path) -> SigningKey:
    return SigningKey(_read_key(path, "private"))


def read_trusted_keys(paths: Iterable[str | Path]) -> set[bytes]:
    """Return the public keys in these files, and in the `.pub` files of these folders."""
    return {
        _read_key(file, "public")
        for path in map(Path, paths)
        for file in (path.glob("[!.]*.pub") if path.is_dir() else [path])
    }


def _read_key(path: Path, wanted: str) -> bytes:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            line = _KEY_LINE.fullmatch(file.read(MAX_KEY_BYTES))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if line is None:
        raise InputError(f"{path}: not a {wanted} key as `dolor-tools keygen` writes it")
    if line[1] != wanted:
        raise InputError(f"{path}: a {line[1]} key, where the {wanted} one is needed")
    return bytes.fromhex(line[2])


def sign(content: bytes, key: SigningKey) -> bytes:
    """Return the bundle signed by this key, in place of any signature that it had."""
    public_key = bytes(key.verify_key)
    signature = key.sign(_message(content, public_key)).signature
    return body_of(content) + line_start(public_key) + signature.hex().encode()


def _message(content: bytes, public_key: bytes) -> bytes:
    """Stand for the archive by its hash: PyNaCl would make three copies of the file itself."""
    return digest_of(content).encode() + line_start(public_key)


def check_signature(content: bytes, trusted: Collection[bytes]) -> str:
    """Return the id of the trusted key that signed these bytes, or raise ValueError."""
    trailer = read_trailer(content)
    if trailer is None:
        raise ValueError("no signature at its end: it is unsigned, truncated or damaged")
    try:
        message = _message(content, trailer.public_key)
        VerifyKey(trailer.public_key).verify(message, trailer.signature)
    except BadSignatureError:
        raise ValueError("the signature does not match: it changed after it was signed") from None
    if trailer.public_key not in trusted:
        raise ValueError(
            f"signed by key {key_id(trailer.public_key)}, which is not trusted; "
            "if it is yours, copy its .pub to the bed's /etc/dolor/keys (trusted_keys)"
        )
    return key_id(trailer.public_key)
