"""The scanned 3D head (ICT Face Model Light), and its fit to a portrait's landmarks.

Lengths are in eye spans. x runs to the picture's right, y down and z away from the camera.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dolor.core.records import Floats
from dolor.core.vision import layout
from dolor_tools.shipped.face.raster import rasterise

SKIN, MOUTH, EYES, GUMS, TEETH = range(5)
# Where each run of the scan's vertices ends, its part, and how close two must be to be merged.
_RUNS = (
    (9409, SKIN, 0.035), (11248, SKIN, 0.14), (13294, MOUTH, 0.12), (14062, EYES, 0.06),
    (17039, GUMS, 0.08), (21451, TEETH, 0.05), (24591, EYES, 0.06),
)  # fmt: skip
_FITTED = ("eyeBlink", "jawOpen", "mouthSmile", "mouthLowerDown", "mouthUpperUp")
_DEPTH_WEIGHT = 0.25  # Face Mesh guesses depth
_VIEW_STEP_DEG, _VIEW_PX = 10, 96


class HeadFit(NamedTuple):
    """One row a portrait."""

    identity: Tensor
    expression: Tensor
    misfit: Tensor  # from the head's landmarks to the portrait's
    rotation: Tensor
    scale: Tensor
    shift: Tensor

    def rows(self, chosen: Tensor) -> "HeadFit":
        return HeadFit(*(part[chosen] for part in self))


def turned(yaw: Tensor, pitch: Tensor) -> Tensor:
    """Return rotations. The last row of each is the camera's direction as the head has it."""
    cos_y, sin_y, cos_p, sin_p = yaw.cos(), yaw.sin(), pitch.cos(), pitch.sin()
    rows = [cos_y, 0 * yaw, sin_y, sin_p * sin_y, cos_p, -sin_p * cos_y]
    return torch.stack([*rows, -cos_p * sin_y, sin_p, cos_p * cos_y], 1).view(-1, 3, 3)


def _procrustes(source: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    start, end = source - source.mean(1, True), target - target.mean(1, True)
    left, _, right = torch.linalg.svd(end.mT @ start)
    rotation = left @ right
    seen = (start @ rotation.mT)[..., :2]
    scale = (seen * end[..., :2]).sum((1, 2), True) / seen.square().sum((1, 2), True)
    return rotation, scale, target.mean(1, True) - scale * source.mean(1, True) @ rotation.mT


class Scan:
    def __init__(self, path: Path, neutral_face: Floats) -> None:
        with np.load(path) as stored:
            marks = torch.tensor(np.delete(stored["landmarks"], (60, 64)))
            neutral, self.identities, self.expressions = (
                torch.tensor(stored[name].astype(np.float32)) * torch.tensor([1, -1, -1])
                for name in ("neutral", "identities", "expressions")
            )
            self.triangles = torch.tensor(stored["triangles"]).long()
            self.shape_names: list[str] = stored["expression_names"].tolist()
        span = (neutral[marks[45]] - neutral[marks[36]]).norm()
        self.neutral = (neutral - neutral[marks].mean(0)) / span
        self.identities, self.expressions = self.identities / span, self.expressions / span
        self.marks = self._as_face_mesh_has_them(marks, torch.tensor(neutral_face).float())
        self.part = self._thin_out()
        self.broad, self.fine = self._spreading(0.3, 0.3), self._spreading(0.07, 0.03)
        self._in_view = self._views()

    def shapes(self, start: str) -> Tensor:
        """Return 1 for the expression shapes of this name, left and right, and 0 for the rest."""
        return torch.tensor([float(name.startswith(start)) for name in self.shape_names])

    def fit(self, points: Tensor) -> HeadFit:
        """Alternate between the pose and a ridge fit of the identity and a few expressions."""
        mixes = torch.stack([self.shapes(name) for name in _FITTED])
        moves = mixes @ self.expressions[:, self.marks].flatten(1)
        basis = torch.cat([self.identities[:, self.marks].flatten(1), moves])
        weights = torch.tensor([1, 1, _DEPTH_WEIGHT]).repeat(layout.POINT_COUNT)
        looks = len(self.identities)
        ridge = torch.diag(torch.tensor([1.5e-3] * looks + [2e-3] * len(moves)))
        normal = basis * weights @ basis.T + ridge
        rest = self.neutral[self.marks]
        shape = rest.expand_as(points)
        for _ in range(4):
            rotation, scale, shift = _procrustes(shape, points)
            wanted = ((points - shift) @ rotation / scale - rest).flatten(1)
            expression = (wanted * weights @ basis.T @ normal.inverse())[:, looks:].clamp(0, 1)
            left = (wanted - expression @ moves) * weights
            identity = left @ basis[:looks].T @ normal[:looks, :looks].inverse()
            shape = rest + (torch.cat([identity, expression], 1) @ basis).view_as(points)
        seen = (points - shift) / scale - shape @ rotation.mT
        misfit = seen * torch.tensor([1, 1, 0]) @ rotation
        return HeadFit(identity, expression @ mixes, misfit, rotation, scale, shift)

    def in_view(self, facing: Tensor) -> Tensor:
        """Return how far each landmark is in view, given the camera's direction."""
        x, y, z = functional.normalize(facing).T
        place = torch.stack([y.clamp(-1, 1).asin() * 2, torch.atan2(-x, z)], 1) / math.pi
        table = self._in_view[None]
        return functional.grid_sample(table, place[None, None], align_corners=True)[0, :, 0].T

    def normals(self, vertices: Tensor) -> Tensor:
        first, second, third = vertices[:, self.triangles].unbind(2)
        faces = torch.linalg.cross(second - first, third - first)
        summed = torch.zeros_like(vertices)
        for corner in self.triangles.T:
            summed.index_add_(1, corner, faces)
        return functional.normalize(summed, dim=2)

    def _as_face_mesh_has_them(self, marks: Tensor, face: Tensor) -> Tensor:
        """Move the jaw, brow and nose landmarks to the vertices where Face Mesh puts its own."""
        rotation, scale, shift = _procrustes(face[None, 27:], self.neutral[marks][None, 27:])
        wanted = (scale * face @ rotation.mT + shift)[0, :36]
        squash = torch.tensor([1, 1, 0.4])
        nearest = torch.cdist(wanted * squash, self.neutral[: _RUNS[0][0]] * squash).argmin(1)
        return torch.cat([nearest, marks[36:]])

    def _thin_out(self) -> Tensor:
        """Merge vertices that lie and move together, and return the part of each that is left."""
        ends, part, cell = map(torch.tensor, zip(*_RUNS, strict=True))
        run = torch.bucketize(torch.arange(len(self.neutral)), ends, right=True)
        opening = (self.shapes("jawOpen") + self.shapes("eyeBlink")) @ self.expressions[..., 1]
        outer = (self.neutral.abs() > torch.tensor([0.62, 0.8, 0.5])).any(1)
        cells = torch.column_stack([self.neutral, opening]) / (cell[run] * (1 + outer))[:, None]
        keys = torch.column_stack([cells.floor().long(), run * 2 + outer])
        keys[self.marks, -1] = -1 - torch.arange(len(self.marks))
        unique, merged = keys.unique(dim=0, return_inverse=True)
        kept = torch.zeros(len(unique), dtype=torch.long)
        kept = kept.scatter_reduce(0, merged, torch.arange(len(merged)), "amax")
        triangles = merged[self.triangles]
        self.triangles = triangles[(triangles != triangles.roll(1, 1)).all(1)]
        self.marks, self.neutral = merged[self.marks], self.neutral[kept]
        self.identities, self.expressions = self.identities[:, kept], self.expressions[:, kept]
        return part[run[kept]]

    def _spreading(self, reach: float, slack: float) -> Tensor:
        """Return the matrix that carries the landmarks' shifts smoothly to every vertex."""
        nearness = (-0.5 * (torch.cdist(self.neutral, self.neutral[self.marks]) / reach) ** 2).exp()
        return nearness @ (nearness[self.marks] + slack * torch.eye(len(self.marks))).inverse()

    def _views(self) -> Tensor:
        """Tabulate, by yaw and pitch, the landmarks that the head itself does not hide."""
        yaws, pitches = (torch.arange(-end, end + 1, _VIEW_STEP_DEG) for end in (180, 90))
        outside = self.triangles[(self.part[self.triangles] == SKIN).all(1)]
        rows = []
        for yaw in yaws.deg2rad():
            rotation = turned(yaw.expand(len(pitches)), pitches.deg2rad())
            placed = (self.neutral @ rotation.mT + 2) * _VIEW_PX / 4
            depths = rasterise(placed, outside, placed[..., 2:], _VIEW_PX)[..., 0]
            x, y, z = placed[:, self.marks].unbind(2)
            surface = depths[
                torch.arange(len(pitches))[:, None], y.round().long(), x.round().long()
            ]
            rows.append((surface > z - 0.15 * _VIEW_PX / 4) | (surface == 0))
        table = torch.stack(rows).permute(2, 0, 1).float()
        table = functional.avg_pool2d(table, 3, 1, 1, count_include_pad=False)
        return (table + table[layout.MIRRORED].flip(1)) / 2
