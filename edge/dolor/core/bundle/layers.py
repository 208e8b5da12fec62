"""Laying a partial bundle over a whole one."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from dolor.core.bundle.codec import Bundle, as_input_error, decode_bundle, load_bundle
from dolor.core.bundle.manifest import TRAINED_ON
from dolor.core.heads.head import HeadSpec


def place_of(head: HeadSpec) -> str:
    """Name the job that a head does. A new head replaces the one in its place."""
    return f"{head.role}:{'+'.join(sorted(head.sensors))}"


def compose(layers: Sequence[bytes]) -> Bundle:
    """Return the model that these bundle files make, each laid over those before it.

    The packaged default lies under them all.
    """
    if not layers:
        return load_bundle()
    top = decode_bundle(layers[-1])
    return lay_over(compose(layers[:-1]), top) if top.manifest.partial else top


def load_as_run(path: Path | None, running: Bundle | None = None) -> Bundle:
    """Return what a bed would run, given this file. By default it has the packaged model."""
    bundle = load_bundle(path)
    if not bundle.manifest.partial:
        return bundle
    with as_input_error(path):
        return lay_over(running or load_bundle(), bundle)


def lay_over(base: Bundle, patch: Bundle) -> Bundle:
    places = {place_of(head.spec) for head in patch.heads}
    kept = [head for head in base.heads if place_of(head.spec) not in places]
    kept_names = {head.spec.name for head in kept}
    for head in patch.heads:
        if head.spec.name in kept_names:
            raise ValueError(f"head {head.spec.name} has the name of a head on other sensors")
    heads = (*kept, *patch.heads)
    # A joint threshold was set for its heads' scores, and says nothing of a new head's.
    thresholds = {
        names: threshold
        for names, threshold in base.manifest.joint_thresholds.items()
        if kept_names.issuperset(names.split(","))
    }
    people = [each.manifest.results.get(TRAINED_ON) for each in (base, patch)]
    trained_on = [person for each in people if isinstance(each, list) for person in each]
    manifest = msgspec.structs.replace(
        patch.manifest,
        heads=tuple(head.spec for head in heads),
        populations=tuple(p for p in base.manifest.populations if p in patch.manifest.populations),
        joint_thresholds=thresholds | patch.manifest.joint_thresholds,
        training_data=(*base.manifest.training_data, *patch.manifest.training_data),
        results=patch.manifest.results | {TRAINED_ON: trained_on},
        validated_by={},  # no study has measured the two together
        partial=False,
    )
    vectors = base.vectors | patch.vectors
    face_model = patch.face_model or base.face_model
    return Bundle(manifest, heads, face_model, patch.card, vectors, laid_over=base.label)
