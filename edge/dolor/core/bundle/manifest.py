"""What a bundle says about itself."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from dolor.core.baseline import view_names
from dolor.core.commands import StayId
from dolor.core.features import FEATURE_NAMES, FEATURE_SCHEMA
from dolor.core.heads.head import HeadSpec, Probability
from dolor.core.profiles import ProfileName
from dolor.core.settings import BED_ID_PATTERN

FORMAT_VERSION = 1
MAX_MANIFEST_BYTES = 4 << 20
MAX_HEADS = 32
MAX_RESULTS_DEPTH = 32
TRAINED_ON = "trained_on"  # in `results`: a list with digests of each person who trained it
STUDIES = "studies"  # in `results`: for each validated population, the report of its study


class TrainingData(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    licence: str
    credit: str = ""


class Manifest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.-]{1,64}\Z")]
    version: Annotated[int, Meta(ge=1, le=2**53)]
    heads: Annotated[tuple[HeadSpec, ...], Meta(max_length=MAX_HEADS)]
    populations: tuple[ProfileName, ...] = ("adult",)  # those that it is meant for
    # For heads that alert together, by their sorted names joined with ",".
    joint_thresholds: dict[str, Probability] = {}
    training_data: tuple[TrainingData, ...] = ()
    results: dict[str, Any] = {}
    # A bed lays a partial bundle over the model it has, and keeps the heads it does not replace.
    partial: bool = False
    # Fitted to one patient: only this bed takes it, during this stay, and discharge wipes it.
    personal_bed: Annotated[str, Meta(pattern=BED_ID_PATTERN)] | None = None
    personal_stay: StayId = ""
    # The populations that it was measured on, each with the name of the study.
    validated_by: dict[ProfileName, Annotated[str, Meta(min_length=1, max_length=200)]] = {}
    format_version: int = FORMAT_VERSION
    feature_schema: int = FEATURE_SCHEMA


class _Versions(msgspec.Struct):
    """Read first, since a newer manifest may have fields that this one would stumble over."""

    format_version: Annotated[int, Meta(ge=1)]
    feature_schema: int


def decode_manifest(content: bytes) -> Manifest:
    """Raise ValueError with the cause unless this dolor can use all that the manifest names."""
    if len(content) > MAX_MANIFEST_BYTES:
        raise ValueError(f"manifest.json is larger than {MAX_MANIFEST_BYTES >> 20} MiB")
    try:
        _check_versions(msgspec.json.decode(content, type=_Versions))
        manifest = msgspec.json.decode(content, type=Manifest)
        _check_depth(manifest.results)
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        cause = str(error)[:200].encode("unicode_escape").decode()  # it may quote the file
        raise ValueError(f"manifest.json: {cause}") from None
    except RecursionError:
        raise ValueError(f"manifest.json is nested over {MAX_RESULTS_DEPTH} deep") from None
    names = {head.name for head in manifest.heads}
    if len(names) < len(manifest.heads):
        raise ValueError("two heads have the same name")
    for head in manifest.heads:
        _check_head(head)
    for key in manifest.joint_thresholds:
        if not manifest.partial and not names.issuperset(key.split(",")):
            raise ValueError(
                f"the joint threshold {key[:80]!r} names a head that is not in the bundle"
            )
    _check_studies(manifest)
    return manifest


def _check_studies(manifest: Manifest) -> None:
    reports = manifest.results.get(STUDIES)
    for population, study in manifest.validated_by.items():
        match reports.get(population) if isinstance(reports, dict) else None:
            case {"study": name, "unmet": []} if name == study:
                continue
        raise ValueError(f"it claims to be validated for {population}, but holds no such study")


def _check_versions(versions: _Versions) -> None:
    if versions.format_version > FORMAT_VERSION:
        raise ValueError(
            f"bundle format {versions.format_version} is newer than this dolor reads "
            f"({FORMAT_VERSION}): upgrade dolor"
        )
    if versions.feature_schema != FEATURE_SCHEMA:
        raise ValueError(
            f"wrong feature schema: the bundle was trained on {versions.feature_schema}, "
            f"and this dolor computes {FEATURE_SCHEMA}"
        )


def _check_depth(value: dict | list, left: int = MAX_RESULTS_DEPTH) -> None:
    if not left:
        raise RecursionError
    for inner in value.values() if isinstance(value, dict) else value:
        if isinstance(inner, dict | list):
            _check_depth(inner, left - 1)


def _check_head(head: HeadSpec) -> None:
    if len(set(head.sensors)) < len(head.sensors):
        raise ValueError(f"head {head.name} lists a sensor twice")
    known = {name for sensor in head.sensors for name in view_names(FEATURE_NAMES[sensor])}
    for name in head.inputs:
        if name not in known:
            raise ValueError(
                f"wrong feature schema: head {head.name} reads {name[:80]!r}, "
                f"which this dolor does not compute from {', '.join(head.sensors)}"
            )
    if len(head.inputs) > len(known):
        raise ValueError(f"head {head.name} lists more inputs than there are features")
    if 0 not in head.levels or min(head.levels) < 0 or not any(head.levels):
        raise ValueError(f"head {head.name} needs a class of level 0, and the others above it")
