"""A bed's models on disk: signed files named by digest, and one file that says which is which.

A bundle is whole on disk before the state names it, the state changes by one rename, and a file
goes only once the state has ceased to name it. So a power cut leaves the old model or the new.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from dolor.core.bundle import archive
from dolor.core.bundle.codec import Bundle, as_input_error, load_bundle
from dolor.core.bundle.layers import compose
from dolor.core.errors import InputError
from dolor.files import locked, write_atomically
from dolor.protocol.models import STATE_VERSION, Layer, Model, Outcome, State


class _Version(msgspec.Struct):
    version: int


class ModelStore:
    """Shared by the service and the `dolor model` command, which take turns by a lock."""

    def __init__(self, state_dir: Path, trusted_keys: Sequence[str]) -> None:
        self.folder = state_dir / "models"
        self._state_path = self.folder / "state.json"
        self._trusted_keys = trusted_keys

    def read(self) -> State:
        try:
            content = self._state_path.read_bytes()
            version = msgspec.json.decode(content, type=_Version).version
            if version > STATE_VERSION:
                raise InputError(f"{self._state_path}: format {version} needs a newer dolor")
            return msgspec.json.decode(content, type=State)
        except FileNotFoundError:
            return State()
        except OSError as error:
            raise InputError(f"{self._state_path}: {error.strerror}") from None
        except (msgspec.MsgspecError, UnicodeDecodeError):
            return State(last=Outcome("the list of models", "lost", "its file was damaged"))

    @contextmanager
    def edit(self) -> Iterator[State]:
        """Yield the state, and store it if the block changed it and ended well."""
        with as_input_error(self.folder):
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
        with as_input_error(self.folder), locked(self.folder):
            state = self.read()
            before = msgspec.json.encode(state)
            yield state
            digests = {layer.digest for layer in state.layers()}
            state.keys = {digest: key for digest, key in state.keys.items() if digest in digests}
            if (after := msgspec.json.encode(state)) != before:
                write_atomically(self._state_path, after)
            for path in (*self.folder.glob("*.dolor"), *self.folder.glob(".*.partial")):
                if path.stem not in digests:
                    path.unlink()

    def put(self, digest: str, content: bytes) -> None:
        """Store a bundle. Call it within `edit`, which drops it unless the state names it."""
        write_atomically(self._path(digest), content)

    def incoming(self, sha256: str) -> Path:
        """Return where a bundle with this hash collects while it arrives."""
        return self.folder / f"{sha256}.incoming"

    def drop_incoming(self, but: Path | None = None) -> None:
        for path in set(self.folder.glob("*.incoming")) - {but}:
            with suppress(OSError):
                path.unlink()

    def check_signature(self, content: bytes) -> str:
        """Return the signer's id. The keys are read each time, so rotation needs no restart."""
        # Imported here because a bed on the packaged default needs no PyNaCl.
        from dolor.core.bundle import signing

        if not self._trusted_keys:
            raise ValueError("this bed trusts no key: list one under [models] trusted_keys")
        return signing.check_signature(content, signing.read_trusted_keys(self._trusted_keys))

    def contents(self, layers: Sequence[Layer]) -> list[bytes]:
        """Return the layers' files, each checked again: cards decay, and keys are withdrawn."""
        return [self._content(layer) for layer in layers]

    def load(self, model: Model) -> Bundle:
        with as_input_error(model.label):
            return compose(self.contents(model.layers))

    def first_working(
        self, state: State, failed: Collection[Model] = ()
    ) -> tuple[Model, Bundle, str | None]:
        """Return the active model or else the best stand-in, its bundle, and why it stands in."""
        fault = None
        for model in (state.active, state.previous):
            if model is None or not model.layers:
                break
            try:
                if model in failed:
                    raise InputError(f"{model.label} failed")
                return model, self.load(model), fault
            except InputError as error:
                fault = fault or str(error)
        return Model(), load_bundle(), fault

    def _content(self, layer: Layer) -> bytes:
        from dolor.core.bundle.signing import digest_of

        content = archive.read_file(self._path(layer.digest))
        with as_input_error(f"the stored {layer.label}"):
            self.check_signature(content)
            if digest_of(content) != layer.digest:
                raise ValueError("its file holds another bundle")
        return content

    def _path(self, digest: str) -> Path:
        return self.folder / f"{digest}.dolor"
