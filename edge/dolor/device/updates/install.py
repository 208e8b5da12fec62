"""The checks between a bundle's arrival, by any way, and its place in shadow."""

from contextlib import suppress

from dolor.config import Config
from dolor.core.bundle.archive import unpack
from dolor.core.bundle.codec import Manifest, as_input_error, peek_manifest
from dolor.core.bundle.layers import place_of
from dolor.core.bundle.signing import digest_of
from dolor.core.bundle.trailer import body_of
from dolor.core.errors import InputError
from dolor.device.updates.selftest import Measured, self_test
from dolor.device.updates.store import ModelStore
from dolor.protocol.models import Layer, Model, Outcome, Promotion, State

MAX_LAYERS = 8


def install(
    content: bytes,
    source: str,
    store: ModelStore,
    config: Config,
    promotion: Promotion = "after_shadow",
    allow_older: bool = False,
) -> Model:
    """Put the bundle in shadow, or raise InputError and leave every model as it was."""
    try:
        with as_input_error(source):
            return _install(content, store, config, promotion, allow_older)
    except InputError as error:
        with suppress(InputError), store.edit() as state:
            state.last = Outcome(source, "refused", str(error).removeprefix(f"{source}: "))
        raise


def examine(
    content: bytes, store: ModelStore, state: State, config: Config, allow_older: bool = False
) -> tuple[Model, Measured]:
    """Return the model that this bed would make of a bundle whose signature has been checked."""
    manifest = peek_manifest(content)
    layer = _layer_of(manifest, content)
    if manifest.personal_bed not in (None, config.bed.id):
        raise ValueError(f"fitted to the patient of bed {manifest.personal_bed}, not this one")
    if layer.personal and manifest.personal_stay != (state.stay or ""):
        raise ValueError("fitted to a patient who has been discharged, or to another stay")
    if not allow_older:
        _check_order(layer, state)
    under = _layers_under(layer, state)
    needed = store.contents(under) if layer.partial else []
    measured = self_test([*needed, content], config, state.sensors)
    return Model((*under, layer), measured.label), measured


def _install(
    content: bytes, store: ModelStore, config: Config, promotion: Promotion, allow_older: bool
) -> Model:
    key = store.check_signature(content)
    digest = digest_of(content)
    with store.edit() as before:
        if any(layer.digest == digest for layer in before.layers()):
            # The same model again: this mends a decayed file, or moves it to a new key.
            store.put(digest, content)
            before.keys[digest] = key
            before.files_renewed += 1
    if before.active.holds(digest):
        return before.active
    if before.candidate is not None and before.candidate.model.digest == digest:
        return before.candidate.model
    model, measured = examine(content, store, before, config, allow_older)
    with store.edit() as state:
        if (state.active, state.stay) != (before.active, before.stay):
            raise ValueError(
                "the bed's model or patient changed during the checks: install it again"
            )
        store.put(digest, content)
        state.keys[digest] = key
        state.stage(model, promotion, measured.doubt)
    return model


def _layer_of(manifest: Manifest, content: bytes) -> Layer:
    provides = [place_of(head) for head in manifest.heads]
    if manifest.partial and unpack(body_of(content), only="vectors/face."):
        provides.append("face model")
    return Layer(
        digest_of(content),
        f"{manifest.name}-{manifest.version}",
        manifest.version,
        manifest.partial,
        manifest.personal_bed is not None,
        tuple(provides),
    )


def _check_order(layer: Layer, state: State) -> None:
    if layer.digest in state.rejected:
        raise ValueError("it failed on this bed or was rolled back; --allow-older takes it again")
    held = state.layers()
    if any(other.label == layer.label and other.digest != layer.digest for other in held):
        raise ValueError(f"this bed has another bundle called {layer.label}: raise the version")
    versions = [state.highest_version, *(other.version for other in held if not other.personal)]
    newest = max(versions)
    if layer.version < newest and not layer.personal:
        raise ValueError(
            f"version {layer.version} is older than this bed's {newest}; "
            "--allow-older takes it as a rollback"
        )


def _layers_under(layer: Layer, state: State) -> tuple[Layer, ...]:
    """Return what a partial bundle lies over, less the partial ones that it replaces in full."""
    if not layer.partial:
        return ()
    under = tuple(
        other
        for other in state.active_generic().layers
        if not (other.partial and set(other.provides) <= set(layer.provides))
    )
    if len(under) >= MAX_LAYERS:
        raise ValueError(f"this bed's model is already {MAX_LAYERS} bundles: install a whole one")
    return under
