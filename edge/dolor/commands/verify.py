"""`dolor verify`."""

from pathlib import Path

import click

from dolor.commands.options import PATH
from dolor.config import Config, load_config
from dolor.core.bundle import archive, signing
from dolor.core.bundle.codec import as_input_error, decode_bundle
from dolor.core.bundle.vectors import run_vectors
from dolor.device.updates.alerting import check_reach
from dolor.device.updates.install import examine
from dolor.device.updates.selftest import check_face_model
from dolor.device.updates.store import ModelStore


@click.command()
@click.argument("bundle_path", metavar="BUNDLE", type=PATH)
@click.option("--trust", multiple=True, type=PATH, help="A public key, or a folder of them.")
@click.option(
    "--config",
    "config_path",
    type=PATH,
    help="Trust this bed's keys, and check its sensors, budget and versions too.",
)
def command(bundle_path: Path, trust: tuple[Path, ...], config_path: Path | None) -> None:
    """Check a bundle as the device does: its signature, its contents, then its test vectors."""
    content = archive.read_file(bundle_path)
    trusted = signing.read_trusted_keys(trust)
    config = load_config(config_path) if config_path else Config()
    if not (trust or config.models.trusted_keys):
        raise click.UsageError("give --trust KEY.pub, or a --config that lists trusted_keys")
    trusted |= signing.read_trusted_keys(config.models.trusted_keys)
    with as_input_error(bundle_path):
        key = signing.check_signature(content, trusted)
        if config_path is None:
            bundle = decode_bundle(content)
            if not bundle.manifest.partial:
                check_face_model(bundle, ())
            run_vectors(bundle.heads, bundle.face_model, bundle.vectors)
            check_reach(bundle.heads)
            label, more = bundle.label, ""
        else:
            store = ModelStore(config.device.state_path, config.models.trusted_keys)
            _, cost = examine(content, store, store.read(), config)
            label = cost.label
            more = f", needs {cost.memory_mib:.0f} MiB and {cost.cpu_share:.1%} of a core"
            more += f"; but {cost.doubt}" if cost.doubt else ""
    click.echo(f"{bundle_path}: {label} is signed by key {key}, passes its test vectors{more}")
