"""`dolor-tools sign`."""

from pathlib import Path

import click

from dolor.commands.options import PATH
from dolor.core.bundle import archive, signing
from dolor.core.bundle.codec import as_input_error, decode_bundle
from dolor.core.bundle.trailer import read_trailer
from dolor.core.bundle.vectors import run_vectors
from dolor.files import write_atomically


@click.command()
@click.argument("bundle_path", metavar="BUNDLE", type=PATH)
@click.option("--key", "key_path", required=True, type=PATH, metavar="KEY")
def command(bundle_path: Path, key_path: Path) -> None:
    """Sign a sound bundle in place. Any signature that it had is replaced."""
    key = signing.read_private_key(key_path)
    content = archive.read_file(bundle_path)
    with as_input_error(bundle_path):
        if earlier := read_trailer(content):  # a new signature must not hide a change
            signing.check_signature(content, {earlier.public_key})
        bundle = decode_bundle(content)
        run_vectors(bundle.heads, bundle.face_model, bundle.vectors)
        write_atomically(bundle_path.resolve(), signing.sign(content, key))
    key_id = signing.key_id(bytes(key.verify_key))
    click.echo(f"{bundle_path}: {bundle.label} is signed by key {key_id}")
