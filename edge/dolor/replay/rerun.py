"""Running stored features again, from the state that the bed was in and with its commands."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dolor.core.bundle.codec import Bundle, load_bundle
from dolor.core.errors import InputError
from dolor.core.monitor import Monitor, Output
from dolor.core.records import Window
from dolor.core.settings import MonitorSettings
from dolor.replay.readers import stored
from dolor_models import DEFAULT_BUNDLE, FIRST_BUNDLE


def bundle_for(folder: Path, given: Bundle | None = None) -> Bundle:
    """Return the given bundle, or else the shipped one whose face model measured the features."""
    description = stored.describe(folder)
    if description.version == 1 and given is None:
        return load_bundle(FIRST_BUNDLE)
    for bundle in [given] if given else map(load_bundle, (DEFAULT_BUNDLE, FIRST_BUNDLE)):
        reads_face = any("face" in head.spec.sensors for head in bundle.heads)
        if not reads_face or description.face_model in (None, bundle.face_model_id):
            return bundle
    raise InputError(
        f"{folder}: its faces were measured by {description.model}; "
        "give a --bundle that has the same face model"
    )


def monitor_for(folder: Path, bundle: Bundle, settings: MonitorSettings | None = None) -> Monitor:
    """Return a monitor as the bed's was when the recording began, by default with its settings."""
    settings = settings or stored.describe(folder).settings
    start = stored.read_start(folder)
    return Monitor.restore(bundle, settings, start) if start else Monitor(bundle, settings)


def rerun(folder: Path, bundle: Bundle | None = None) -> Iterator[Output]:
    """Yield what the bed's monitor gave, or would have given with this bundle."""
    monitor = monitor_for(folder, bundle_for(folder, bundle))
    for item in stored.read_run(folder):
        if isinstance(item, Window):
            yield from monitor.push(item)
        else:
            with suppress(InputError):  # under another model it may not apply
                yield from monitor.obey(item)
