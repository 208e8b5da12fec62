"""What a network studies: the photographs, and their sitters in other expressions and poses."""

import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from joblib import delayed
from torch import Tensor

from dolor.core.records import Floats, Image
from dolor.demo.simulation.drawing import draw_face
from dolor.demo.simulation.expressions import Actions, pose_face
from dolor_tools.data.workers import run_jobs
from dolor_tools.shipped.face.augment import Cropper
from dolor_tools.shipped.face.chance import chance, uniform
from dolor_tools.shipped.face.expressions import any_actions
from dolor_tools.shipped.face.portraits import PORTRAIT_PX, Portraits, person_of
from dolor_tools.shipped.face.scan import Scan
from dolor_tools.shipped.face.studio import Renderings, Studio, shows_teeth

FRONTAL_COSINE = math.cos(math.radians(25))
LONDON_WEIGHT = 5  # few, but the only sharp, evenly lit and surely neutral faces
# The shares of a batch.
PHOTOGRAPHED, RENDERED_CALM, RENDERED_LIVELY, WARPED = 0.48, 0.25, 0.12, 0.15
_OPENS_MOUTH = [Actions._fields.index(n) for n in ("lips_part", "jaw_drop", "pucker", "lip_press")]
_JOBS, _RENDERED_AT_ONCE = 64, 16
_SHUT = Actions._fields.index("eyes_close")


class Labels(NamedTuple):
    """One row a portrait. NaN is unknown."""

    points: Tensor
    facing: Tensor
    levels: Tensor  # of the action units
    distress: Tensor
    calm: Tensor
    weight: Tensor  # how often to study it
    usable: Tensor  # its points are known


class TrainingSet(NamedTuple):
    """One row a picture, with each person's rows together."""

    images: Tensor
    points: Tensor
    facing: Tensor
    levels: Tensor
    distress: Tensor
    person: Tensor  # numbered upwards
    weight: Tensor

    def pairs(self, weight: Tensor, count: int) -> Tensor:
        """Draw rows by these weights. The second half shows the same people as the first."""
        rows = torch.multinomial(weight, count // 2, replacement=True)
        first = torch.searchsorted(self.person, self.person[rows])
        choices = torch.searchsorted(self.person, self.person[rows], right=True) - first
        partners = first + torch.randint_like(rows, 1 << 30) % choices
        return torch.cat([rows, torch.where(weight[partners] > 0, partners, rows)])


class Sitters:
    """The portraits as tensors, with the means to pose and crop them."""

    def __init__(self, portraits: Portraits, scan_path: Path, scenes: Image) -> None:
        self.portraits, self.rng = portraits, np.random.default_rng(0)
        self.images, points = torch.tensor(portraits.images), torch.tensor(portraits.points)
        self.scan = Scan(scan_path, portraits.neutral_face())
        self.cropper = Cropper(portraits.mean_crop_shape(), torch.tensor(scenes))
        self._studio = Studio(self.scan, torch.tensor(scenes))
        self.meshed = points.isfinite().all(2).all(1)
        points = torch.where(self.meshed[:, None, None], points, points[self.meshed].mean(0))
        self.points, self.fit = points[..., :2].contiguous(), self.scan.fit(points)
        self.facing = self.fit.rotation[:, 2]
        self.frontal = self.meshed & (self.facing[:, 2] > FRONTAL_COSINE)
        self.london = torch.tensor([name.startswith("london") for name in portraits.names])

    def shoot(self, rows: Tensor, actions: Tensor, turns: Tensor) -> Renderings:
        batches = zip(*(t.split(_RENDERED_AT_ONCE) for t in (rows, actions, turns)), strict=True)
        shots = [
            self._studio.shoot(self.images[own], self.fit.rows(own), *rest)
            for own, *rest in batches
        ]
        return Renderings(*map(torch.cat, zip(*shots, strict=True)))

    def draw(self, weights: Tensor, count: int, each: int) -> Tensor:
        """Return rows in order, `each` at a time, so that a person's stay together."""
        weights = weights * torch.where(self.london, LONDON_WEIGHT, 1.0)
        rows = torch.multinomial(weights, math.ceil(count / each), replacement=True)
        return rows.sort().values.repeat_interleave(each)[:count]


def any_turns(count: int) -> Tensor:
    """Draw yaws and pitches: as photographed, as beds have them, and out to profile."""
    yaw = torch.where(chance(0.35, count), uniform(-100, 100, count), 25 * torch.randn(count))
    turns = torch.stack([yaw, (20 * torch.randn(count)).clamp(-60, 60)], 1).deg2rad()
    return torch.where(chance(0.3, count, 1), math.nan, turns)


def _with_actions(levels: Tensor, actions: Tensor) -> Tensor:
    added = levels + actions
    added[:, _SHUT] -= (levels * actions)[:, _SHUT]
    return added


def photographed(sitters: Sitters, labels: Labels) -> TrainingSet:
    names = np.array([person_of(name) for name in sitters.portraits.names])
    people = torch.tensor(np.cumsum(names != np.roll(names, 1)))
    weight = labels.weight * torch.where(sitters.london, LONDON_WEIGHT, 1)
    return TrainingSet(sitters.images, *labels[:4], people, PHOTOGRAPHED * weight / weight.sum())


def training_set(sitters: Sitters, labels: Labels, renders: int) -> TrainingSet:
    return joined(
        photographed(sitters, labels),
        _rendered(sitters, labels, renders * 5 // 8, lively=False),
        _rendered(sitters, labels, renders * 3 // 8, lively=True),
        _warped(sitters, labels, renders * 2 // 3),
    )


def joined(*parts: TrainingSet) -> TrainingSet:
    """Join them so that a picture is only ever paired with another of its own part."""
    step = 1 + max(int(part.person.max()) for part in parts)
    apart = [part._replace(person=part.person + n * step) for n, part in enumerate(parts)]
    return TrainingSet(*map(torch.cat, zip(*apart, strict=True)))


def _rendered(sitters: Sitters, labels: Labels, count: int, lively: bool) -> TrainingSet:
    """A lively face keeps its own creases and teeth, which no rendering could paint."""
    sitting = labels.weight * (sitters.frontal & (labels.calm != lively))
    rows = sitters.draw(sitting, count, each=2 if lively else 4)
    actions = torch.tensor(any_actions(count, sitters.rng))
    if lively:
        actions = actions * (1 - labels.levels[rows].nan_to_num()).clamp(0, 0.8)
        actions[:, _OPENS_MOUTH] *= ~shows_teeth(sitters.points[rows])[:, None]
    actions = actions * chance(0.5 if lively else 0.88, count, 1)
    shots = sitters.shoot(rows, actions, any_turns(count))
    weight = torch.full((count,), (RENDERED_LIVELY if lively else RENDERED_CALM) / count)
    levels = _with_actions(labels.levels[rows], actions)
    return TrainingSet(*shots, levels, labels.distress[rows], rows, weight)


def _warped(sitters: Sitters, labels: Labels, count: int) -> TrainingSet:
    """Flat warps err otherwise than renderings do. The last sitter is the demo's drawn face."""
    rows = sitters.draw(labels.weight * labels.calm, count, each=4)
    actions = any_actions(count, sitters.rng) * (sitters.rng.random((count, 1)) < 0.85)
    images, points = sitters.images[rows].numpy(), sitters.points[rows].numpy()
    levels, facing = labels.levels[rows], labels.facing[rows]
    drawn = slice(count - count // 40, count)
    images[drawn], points[drawn] = _drawn_portrait(sitters.portraits.mean_crop_shape())
    usual = labels.calm & sitters.london
    levels[drawn], facing[drawn] = labels.levels[usual].mean(0), labels.facing[usual].mean(0)
    rows[drawn] = len(labels.calm)
    warps, moved = warp(images, points, actions)
    levels = _with_actions(levels, torch.tensor(actions))
    weight = torch.full((count,), WARPED / count)
    return TrainingSet(warps, moved, facing, levels, torch.zeros(count), rows, weight)


def warp(images: Image, points: Floats, actions: Floats) -> tuple[Tensor, Tensor]:
    jobs = zip(*(np.array_split(part, _JOBS) for part in (images, points, actions)), strict=True)
    calls = (delayed(_warps)(*job, seed) for seed, job in enumerate(jobs))
    made = run_jobs(calls, _JOBS, "warping")
    warps, moved = map(np.array, zip(*(row for job in made for row in job), strict=True))
    return torch.tensor(warps), torch.tensor(moved).float()


def _warps(images: Image, points: Floats, actions: Floats, seed: int) -> list[tuple[Image, Floats]]:
    cv2.setNumThreads(1)
    rng = np.random.default_rng(seed)
    rows = zip(images, points, actions.tolist(), strict=True)
    return [pose_face(image, own, Actions(*units), rng) for image, own, units in rows]


def _drawn_portrait(mean_shape: Floats) -> tuple[Image, Floats]:
    image, points = draw_face(mean_shape)
    margin = (len(image) - PORTRAIT_PX) // 2
    return image[margin:-margin, margin:-margin], points - margin
