"""The recipes of the public picture sets. Each takes its new folder, and then its sources."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from dolor_tools.data.preparation.sources import find

LABEL_COLUMNS = ["subject", "recording", "start", "end", "label", "expression", "view"]
WIDTH_PX, JPEG_QUALITY = 640, 88
LONDON_PEOPLE = """001 002 003 006 007 008 009 010 011 012 013 016 017 018 020 021 022 024 025 027
029 030 031 036 037 039 041 042 043 045 061 062 064 066 068 070 081 082 083 086 087 090 092 094 097
099 100 102 103 104 105 108 112 113 114 117 118 119 120 123 124 125 126 127 128 129 131 132 134 135
136 137 138 139 140 141 142 143 172 173"""
LONDON_SIDE_VIEWS = {
    f"neutral_{side}_{name}": view
    for name, view in (("3quarter", "45"), ("profile", "90"))
    for side in ("left", "right")
}
TEMPLATE_POINTS = 189
ACTORS = "f1 f3 f4 f6 f8 f9 f12 f13 m1 m2 m3 m4 m7 m9"
ACTED = {"a": "anger", "d": "disgust", "f": "fear", "h": "happiness", "n": "neutral"}
ACTED |= {"p": "pain", "s": "surprise", "sa": "sadness"}
YALE_PEOPLE = 3, 4, 6, 7, 8, 9, 11, 15
ORL_PEOPLE = 1, 4, 5, 9, 11, 12, 14, 17, 20, 22, 25, 26, 27, 28, 29, 31, 32, 38, 39, 40
ORL_CANVAS_PX, ORL_GREY = (200, 150), 45
SCAN_VERTICES = 24591  # the rest are lashes and tear film
SCAN_IDENTITIES = 40
SCAN_STEPS_PER_CM = 512  # offsets are rounded to 0.02 mm, so that they compress


def london(out: Path, fronts: Path, sides: Path) -> None:
    rows = []
    for number in LONDON_PEOPLE.split():
        pictures = [
            ("neutral_front", fronts, "london", "baseline", "neutral", "frontal"),
            ("smiling_front", fronts, "smiling", "none", "smiling", "frontal"),
            *((name, sides, name, "none", "neutral", v) for name, v in LONDON_SIDE_VIEWS.items()),
        ]
        for name, source, folder, label, *looks in pictures:
            path, recording = find(source, f"{folder}/{number}_*.jpg")[0], f"{number}/{name}.jpg"
            scale = _save_scaled(path, out / recording)
            if label == "baseline":
                _scale_template(path.with_suffix(".tem"), out / number / f"{name}.tem", scale)
            rows.append((f"london_{number}", recording, label, *looks))
    _write_labels(out, rows)


def _scale_template(path: Path, target: Path, scale: float) -> None:
    lines = path.read_text().splitlines()
    points = slice(1, 1 + TEMPLATE_POINTS)
    lines[points] = [f"{x:.2f} {y:.2f}" for x, y in np.loadtxt(lines[points]) * scale]
    target.write_text("\n".join([*lines, ""]))


def posed_pain(out: Path, copy: Path) -> None:
    rows = []
    for path in find(copy / "pain", "*.jpg"):
        name = path.stem.replace(" ", "")
        parts = re.fullmatch(r"([fm]\d+)(?:-(45|90)|([a-z]+)\d+)", name)
        if parts is None or parts[1] not in ACTORS.split():
            continue
        person, view, code = parts.groups()
        expression = ACTED[code or "n"]
        label = "baseline" if name == f"{person}n1" else "pain" if code == "p" else "none"
        _save_scaled(path, out / person / f"{name}.jpg")
        rows.append((person, f"{person}/{name}.jpg", label, expression, view or "frontal"))
    _write_labels(out, rows)


def everyday_faces(out: Path, yale: Path, nimfa: Path) -> None:
    rows = []
    for number in YALE_PEOPLE:
        person = f"yale_{number:02}"
        for path in find(yale / "yalefaces", f"subject{number:02}.*"):
            look = path.suffix[1:]
            _save(Image.open(path).convert("L"), out / person / f"{look}.jpg")
            label = "baseline" if look == "normal" else "none"
            rows.append((person, f"{person}/{look}.jpg", label, look, "frontal"))
    for number in ORL_PEOPLE:
        person = f"orl_{number:02}"
        for path in find(nimfa, f"ORL_faces/s{number}/*.pgm"):
            _save(_padded(path), out / person / f"{path.stem}.jpg")
            label = "baseline" if path.stem == "1" else "none"
            rows.append((person, f"{person}/{path.stem}.jpg", label, "varied", "frontal"))
    _write_labels(out, rows)


def _padded(path: Path) -> Image.Image:
    """Put ORL's tight crop in the middle of a dark picture, where a detector can find it."""
    content = path.read_bytes()
    if content.startswith(b"P5\r\n"):  # the package had its line ends changed, in the pixels too
        content = content.replace(b"\r\n", b"\n") + b"\0" * 8
    crop, canvas = Image.open(io.BytesIO(content)), Image.new("L", ORL_CANVAS_PX, ORL_GREY)
    canvas.paste(crop, ((canvas.width - crop.width) // 2, (canvas.height - crop.height) // 2))
    return canvas


def face_3d(out: Path, kit: Path) -> None:
    meshes = kit / "FaceXModel"
    neutral_mesh = meshes / "generic_neutral_mesh.obj"
    neutral = _vertices(neutral_mesh)
    polygons = [
        [int(corner.partition("/")[0]) - 1 for corner in row] for row in _rows(neutral_mesh, "f")
    ]
    triangles = [
        (corners[0], corners[k], corners[k + 1])
        for corners in polygons
        if max(corners) < SCAN_VERTICES
        for k in range(1, len(corners) - 1)
    ]

    def offsets(paths: list[Path]) -> np.ndarray:
        steps = np.round([(_vertices(path) - neutral) * SCAN_STEPS_PER_CM for path in paths])
        return (steps / SCAN_STEPS_PER_CM).astype(np.float16)

    parts = "brow", "cheek", "eye", "jaw", "mouth", "nose"
    expressions = [path for path in find(meshes, "*.obj") if path.name.startswith(parts)]
    np.savez_compressed(
        out / "model.npz",
        neutral=neutral,
        triangles=np.array(triangles, np.int32),
        landmarks=json.loads((meshes / "vertex_indices.json").read_text())["idx_to_landmark_verts"],
        identities=offsets(find(meshes, "identity*.obj")[:SCAN_IDENTITIES]),
        expressions=offsets(expressions),
        expression_names=[path.stem for path in expressions],
    )


def _rows(mesh: Path, kind: str) -> list[list[str]]:
    lines = mesh.read_text().splitlines()
    return [line.split()[1:] for line in lines if line.startswith(f"{kind} ")]


def _vertices(mesh: Path) -> np.ndarray:
    return np.array(_rows(mesh, "v")[:SCAN_VERTICES], np.float32)


def _save_scaled(path: Path, target: Path) -> float:
    """Save the picture at the common width, and return the scale."""
    picture = Image.open(path)
    scale = WIDTH_PX / picture.width
    size = WIDTH_PX, round(picture.height * scale)
    _save(picture.resize(size, Image.Resampling.LANCZOS), target)
    return scale


def _save(picture: Image.Image, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    picture.save(target, quality=JPEG_QUALITY)


def _write_labels(out: Path, rows: list) -> None:
    stills = [(subject, recording, None, None, *rest) for subject, recording, *rest in rows]
    pd.DataFrame(stills, columns=LABEL_COLUMNS).to_csv(out / "labels.csv", index=False)
