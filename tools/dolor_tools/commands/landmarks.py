"""`dolor-tools landmarks`."""

import json
from pathlib import Path

import click
import cv2
import numpy as np

from dolor.commands.options import PATH
from dolor.core.bundle.codec import load_bundle
from dolor.core.errors import InputError
from dolor.core.vision.still import StillReader


@click.command()
@click.argument("images", nargs=-1, required=True, type=click.Path())
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line, with the points.")
@click.option("--bundle", type=PATH, help="Use this bundle's networks.")
def command(images: tuple[str, ...], as_json: bool, bundle: Path | None) -> None:
    """Find the 66 landmarks of the largest face in each image, in the image's own pixels."""
    reader = StillReader(load_bundle(bundle).face_model)
    for name in images:
        points = reader.landmarks(_read_grey(Path(name)))
        if as_json:
            listed = [] if points is None else points.round(2).tolist()
            click.echo(json.dumps({"file": name, "found": points is not None, "points": listed}))
        elif points is None:
            click.echo(f"{name}: no face")
        else:
            (left, top), (right, bottom) = points.min(0), points.max(0)
            click.echo(f"{name}: face from ({left:.0f}, {top:.0f}) to ({right:.0f}, {bottom:.0f})")


def _read_grey(path: Path) -> np.ndarray:
    try:
        content = np.fromfile(path, np.uint8)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not content.size:
        raise InputError(f"{path}: the file is empty")
    image = cv2.imdecode(content, cv2.IMREAD_GRAYSCALE)
    if image is None:
        raise InputError(f"{path}: not an image that can be read")
    return image
