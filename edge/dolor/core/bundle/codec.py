"""A model bundle: one zip of JSON and arrays, never a pickle, then a line with its signature."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from dolor.core.bundle import archive
from dolor.core.bundle.manifest import Manifest, decode_manifest
from dolor.core.bundle.trailer import TRAILER_BYTES, body_of
from dolor.core.bundle.vectors import check_shapes, make_vectors
from dolor.core.errors import InputError
from dolor.core.heads.head import CLASSIFIERS, Head, HeadSpec
from dolor.core.records import Floats
from dolor.core.vision.records import FaceModel
from dolor_models import DEFAULT_BUNDLE

MAX_FACE_ARRAY_BYTES = 16 << 20


@dataclass(frozen=True, slots=True)
class Bundle:
    manifest: Manifest
    heads: tuple[Head, ...]
    face_model: FaceModel
    card: str
    vectors: dict[str, Floats] = field(default_factory=dict)  # `save_bundle` makes them afresh
    laid_over: str = ""  # the label of the model that a partial bundle was joined with

    @property
    def label(self) -> str:
        own = f"{self.manifest.name}-{self.manifest.version}"
        return f"{self.laid_over}+{own}" if self.laid_over else own

    @property
    def face_model_id(self) -> int:
        """Face features can only be compared with others that have the same one."""
        return zlib.crc32(b"".join(content for _, content in sorted(self.face_model.items())))


def bare_bundle(
    heads: Iterable[Head] = (), joint_thresholds: dict[str, float] | None = None
) -> Bundle:
    """Return a bundle that can score stored windows. With no heads it only measures."""
    heads = tuple(heads)
    specs = tuple(head.spec for head in heads)
    return Bundle(
        Manifest("bare", 1, specs, joint_thresholds=joint_thresholds or {}), heads, {}, ""
    )


@contextmanager
def as_input_error(source: object) -> Iterator[None]:
    """Turn a bundle's fault, or its file's, into the error that users see."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from None


def load_bundle(path: Path | None = None) -> Bundle:
    """Return the bundle at `path`, or the one that ships, without asking for a signature."""
    path = path or DEFAULT_BUNDLE
    with as_input_error(path):
        return decode_bundle(archive.read_file(path))


def encode_bundle(bundle: Bundle) -> bytes:
    manifest = msgspec.structs.replace(bundle.manifest, heads=tuple(h.spec for h in bundle.heads))
    # The hook takes NumPy's numbers and arrays, which training leaves in its results.
    as_given = msgspec.json.encode(manifest, enc_hook=lambda value: value.tolist())
    members = {
        "manifest.json": msgspec.json.encode(decode_manifest(as_given)),  # 1 and 1.0 alike
        "MODEL_CARD.md": bundle.card.encode(),
    }
    members |= {f"face/{name}": content for name, content in bundle.face_model.items()}
    for head in bundle.heads:
        for name, array in head.classifier.arrays.items():
            members[f"heads/{head.spec.name}/{name}.npy"] = archive.encode_array(array)
    for name, array in make_vectors(bundle.heads, bundle.face_model).items():
        members[f"vectors/{name}.npy"] = archive.encode_array(array)
    content = archive.pack(members)
    if len(content) + TRAILER_BYTES > archive.MAX_FILE_BYTES:
        raise ValueError(f"over a bundle's limit of {archive.MAX_FILE_BYTES >> 20} MiB")
    return content


def decode_bundle(content: bytes) -> Bundle:
    """Return the bundle in these bytes, signed or not, or raise ValueError with the cause."""
    members = archive.unpack(body_of(content))
    manifest = decode_manifest(_take_one(members, "manifest.json"))
    card = _take_one(members, "MODEL_CARD.md").decode(errors="replace")
    heads = tuple(
        _build_head(spec, _take_arrays(members, f"heads/{spec.name}/")) for spec in manifest.heads
    )
    face_model = _take(members, "face/")
    _check_face_arrays(face_model)
    vectors = _take_arrays(members, "vectors/")
    check_shapes(heads, face_model, vectors)
    if members:
        raise ValueError(f"{next(iter(members))} does not belong in this bundle")
    return Bundle(manifest, heads, face_model, card, vectors)


def peek_manifest(content: bytes) -> Manifest:
    """Return the manifest alone, at no cost in memory for the rest."""
    members = archive.unpack(body_of(content), only="manifest.json")
    return decode_manifest(_take_one(members, "manifest.json"))


def _take_one(members: dict[str, bytes], name: str) -> bytes:
    if name not in members:
        raise ValueError(f"not a bundle: it has no {name}")
    return members.pop(name)


def _take(members: dict[str, bytes], folder: str) -> dict[str, bytes]:
    names = [name for name in members if name.startswith(folder)]
    return {name.removeprefix(folder): members.pop(name) for name in names}


def _take_arrays(members: dict[str, bytes], folder: str) -> dict[str, Floats]:
    return {
        name.removesuffix(".npy"): archive.decode_array(folder + name, content)
        for name, content in _take(members, folder).items()
    }


def _check_face_arrays(face_model: FaceModel) -> None:
    """Hold an archive inside the archive to the same rules."""
    for name, content in face_model.items():
        if name.endswith(".npz"):
            for inner, array in archive.unpack(content, MAX_FACE_ARRAY_BYTES).items():
                archive.decode_array(f"face/{name}/{inner}", array)


def _build_head(spec: HeadSpec, arrays: dict[str, Floats]) -> Head:
    try:
        classifier = CLASSIFIERS[spec.kind](arrays, len(spec.inputs))
    except KeyError as error:
        raise ValueError(f"head {spec.name} lacks {error}") from None
    except (ValueError, TypeError, IndexError) as error:
        raise ValueError(f"head {spec.name}: {error}") from None
    if classifier.class_count != len(spec.levels):
        raise ValueError(
            f"head {spec.name} has {classifier.class_count} classes but {len(spec.levels)} levels"
        )
    return Head(spec, classifier)
