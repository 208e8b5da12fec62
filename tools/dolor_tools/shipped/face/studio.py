"""Render a portrait's sitter with any expression, from any side, under any light."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dolor.demo.simulation.expressions import Actions
from dolor_tools.shipped.face.chance import chance, sample, smooth_noise, uniform
from dolor_tools.shipped.face.portraits import PORTRAIT_EYE_SPAN_PX, PORTRAIT_PX
from dolor_tools.shipped.face.raster import rasterise
from dolor_tools.shipped.face.scan import EYES, SKIN, HeadFit, Scan, turned
from dolor_tools.shipped.face.wrinkles import Wrinkles

# The scanned shapes that make up each action at full strength. The lids are shut apart from these.
_SHAPES = {
    "inner_brow_raise": {"browInnerUp": 1.0},
    "outer_brow_raise": {"browOuterUp": 1.0},
    "brow_lower": {"browDown": 1.6},
    "eyes_widen": {"eyeWide": 1.0},
    "cheek_raise": {"cheekRaiser": 0.7, "cheekSquint": 0.5},
    "lid_tighten": {"eyeSquint": 1.0},
    "nose_wrinkle": {"noseSneer": 0.8, "mouthShrugLower": 0.15},
    "lip_raise": {"mouthUpperUp": 0.7},
    "smile": {"mouthSmile": 0.8},
    "corner_drop": {"mouthFrown": 1.0, "mouthShrugLower": 0.3},
    "pucker": {"mouthPucker": 0.7, "mouthFunnel": 0.2},
    "lip_stretch": {"mouthStretch": 0.8, "mouthDimple": 0.3},
    "lip_press": {"mouthPress": 0.8, "mouthRoll": 0.3},
    "lips_part": {"mouthLowerDown": 0.9, "mouthUpperUp": 0.2, "jawOpen": 0.07},
    "jaw_drop": {"jawOpen": 0.7},
    "eyes_close": {},
}
# Movements that no unit stands for, and how large they get.
_IDLE = {"mouthLeft": 0.5, "mouthRight": 0.5, "jawLeft": 0.4, "jawRight": 0.4, "cheekPuff": 0.4}
_IDLE |= {"jawForward": 0.4, "mouthShrug": 0.5, "eyeLookDown": 0.7, "eyeLookUp": 0.5}
KNIT_EYE_SPANS = 0.06  # real brows are drawn together as they fall, and the scan's are not
_BROW = Actions._fields.index("brow_lower")
_LIDS = (((37, 38), (41, 40)), ((43, 44), (47, 46)))
_TIGHT, _SHUT = Actions._fields.index("lid_tighten"), Actions._fields.index("eyes_close")


class Renderings(NamedTuple):
    images: Tensor
    points: Tensor
    facing: Tensor  # the camera's direction, as the head has it


def _lips_apart(points: Tensor) -> Tensor:
    return points[:, 64, 1] - points[:, 61, 1]


def shows_teeth(points: Tensor) -> Tensor:
    return _lips_apart(points) > 0.035 * PORTRAIT_EYE_SPAN_PX


class Studio:
    def __init__(self, scan: Scan, scenes: Tensor) -> None:
        self._scan, self._scenes = scan, scenes
        self._wrinkles = Wrinkles(scan.neutral[scan.marks, :2])
        none = torch.zeros(len(scan.shape_names))
        self._mixes = torch.stack(
            [
                sum((share * scan.shapes(name) for name, share in _SHAPES[action].items()), none)
                for action in Actions._fields
            ]
        )
        self._idle = torch.stack([size * scan.shapes(name) for name, size in _IDLE.items()])
        self._sides = torch.tensor(
            [name.endswith("_L") - name.endswith("_R") for name in scan.shape_names]
        )
        from_brows = (scan.neutral[:, None] - scan.neutral[scan.marks[[21, 22]]]) / 0.15
        nearness = (-0.5 * from_brows.square().sum(2)).exp() * (scan.part == SKIN)[:, None]
        self._knit = nearness @ torch.tensor([[1, 0, -0.4], [-1, 0, -0.4]]) * KNIT_EYE_SPANS

    def shoot(self, images: Tensor, fit: HeadFit, actions: Tensor, turns: Tensor) -> Renderings:
        """Add `actions` to each portrait. `turns` are yaw and pitch; NaN leaves it as it was."""
        scan, count = self._scan, len(images)
        offsets = fit.identity @ scan.identities.flatten(1)
        offsets = offsets + fit.expression @ scan.expressions.flatten(1)
        rest = scan.neutral + offsets.view(count, -1, 3)
        fitted = rest[:, scan.marks] + fit.misfit
        rest = rest + scan.broad @ fit.misfit
        # The scan's lips rest a little apart.
        closing, lips = scan.expressions[scan.shape_names.index("mouthClose")], scan.marks
        excess = _lips_apart(rest[:, lips]) - _lips_apart(fitted) + 0.012
        rest = (
            rest
            - (excess / _lips_apart(closing[None, lips])).clamp(-0.3, 0)[:, None, None] * closing
        )
        # The last of the misfit moves the skin and not the head, so that the lids still meet.
        skin = rest + scan.fine @ (fitted - rest[:, scan.marks])
        in_portrait = (fit.scale * skin @ fit.rotation.mT + fit.shift)[..., :2]
        moved = self._expressed(rest, actions)

        as_taken = turns[:, :1, None].isnan()
        rotation = torch.where(as_taken, fit.rotation, turned(*turns.nan_to_num().T))
        placed = moved @ rotation.mT
        near = placed - placed[:, scan.marks].mean(1, True)
        near = near / (1 + near[..., 2:] * uniform(0.02, 0.16, count, 1, 1))
        near = near * PORTRAIT_EYE_SPAN_PX + PORTRAIT_PX / 2
        placed = torch.where(as_taken, fit.scale * placed + fit.shift, near)

        was, now = scan.normals(rest), scan.normals(moved)
        tone = images[:, 62:84, 50:94].float().flatten(1).median(1).values[:, None]
        own, paint = self._paint(was, fit, tone, shows_teeth(in_portrait[:, scan.marks]))
        own = torch.where(as_taken[:, 0] & (self._scan.part == SKIN), 1, own)
        light = self._light(was, now, rotation, as_taken[:, 0])
        x, y, z = scan.neutral.T
        inside = (1.45 - torch.hypot(x / 0.62, (y - 0.05) / 1.0)).mul(4).clamp(0, 1) * (z < 0.9)
        solid = torch.where(as_taken[:, 0], inside, 1)
        # Lashes shade what is left of a narrowed eye.
        narrowed = actions[:, [_TIGHT, _SHUT]].amax(1, True).clamp(max=1)
        light = light * (1 - (self._scan.part == EYES) * narrowed * uniform(0.2, 0.7, count, 1))
        layers = torch.stack([own * light, (1 - own) * paint * light, solid], 2)
        flat = scan.neutral[:, :2].expand(count, -1, -1)
        shown = rasterise(
            placed, scan.triangles, torch.cat([in_portrait, flat, layers], 2), PORTRAIT_PX
        )
        gain, painted, solid = shown[..., 4:].unbind(3)
        face = sample(images, (shown[..., :2] + 0.5) * 2 / PORTRAIT_PX - 1) * gain
        face = face + painted * (1 + 0.12 * smooth_noise(count, 40, PORTRAIT_PX)[:, 0])
        face = face * self._wrinkles.shading(actions, shown[..., 2:4])
        behind = torch.where(as_taken, images, self._backgrounds(count))
        solid = functional.avg_pool2d(solid, 3, 1, 1).mul(2).sub(1).clamp(0, 1)
        pictures = (behind + solid * (face - behind)).clamp(0, 255).round().byte()
        return Renderings(pictures, placed[:, scan.marks, :2], rotation[:, 2])

    def _expressed(self, rest: Tensor, actions: Tensor) -> Tensor:
        """Each face does an action in its own way, and seldom evenly on both sides."""
        scan, count = self._scan, len(rest)
        style = uniform(0.75, 1.25, count, len(self._sides) + 1)
        style = torch.where(self._sides < 0, style[:, :-1], style[:, 1:])  # right follows left
        lopsided = torch.randn(count, 1) * torch.where(chance(0.15, count, 1), 0.4, 0.08)
        weights = actions @ self._mixes * style * (1 + lopsided.clamp(-0.8, 0.8) * self._sides)
        idle = torch.rand(count, len(self._idle)) * chance(0.08, count, len(self._idle))
        weights = weights + idle @ self._idle
        moved = rest + (weights @ scan.expressions.flatten(1)).view_as(rest)
        moved = moved + self._knit * actions[:, _BROW, None, None] * uniform(0.4, 1.6, count, 1, 1)
        shut = 1 - (1 - actions[:, _SHUT]) * (1 - uniform(0, 0.4, count) * actions[:, _TIGHT])
        for (upper, lower), name in zip(_LIDS, ("eyeBlink_R", "eyeBlink_L"), strict=True):
            blink = scan.expressions[scan.shape_names.index(name)]
            top, bottom = scan.marks[list(upper)], scan.marks[list(lower)]
            gap = (moved[:, bottom, 1] - moved[:, top, 1]).mean(1)
            needed = gap / (blink[top, 1] - blink[bottom, 1]).mean()
            moved = (
                moved + torch.where(gap > 0, 1.05 * shut * needed, needed)[:, None, None] * blink
            )
        return moved

    def _paint(
        self, normals: Tensor, fit: HeadFit, tone: Tensor, toothy: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return how far the portrait shows each vertex, and a level for what it does not show."""
        count, (x, y, z) = len(tone), self._scan.neutral.T
        squarely = -(normals @ fit.rotation[:, 2, :, None])[..., 0]
        middle = (1.3 - torch.hypot(x / 0.5, y / 0.8)).mul(5).clamp(0, 1) * (z < 0.45)
        own = torch.maximum((squarely - 0.2).mul(4).clamp(0, 1) * (z < 0.8), middle)
        hairline = (
            y + uniform(0.85, 1.25, count, 1) - uniform(0.8, 2.2, count, 1) * (z - 0.2).relu()
        )
        hair = (-hairline * 10).clamp(0, 1) * (y < uniform(0, 1.5, count, 1))
        skin = torch.lerp(tone * uniform(0.65, 1, count, 1), tone * torch.rand(count, 1) ** 2, hair)
        deep = (1 - (z - z[self._scan.marks[61]] - 0.08) * uniform(1.5, 4, count, 1)).clamp(0.1, 1)
        levels = [(0, 0), (0.1, 0.6), (0, 0), (0.3, 0.8), (0.8, 1.6)]  # of each part, over the skin
        mouth = torch.stack([uniform(*span, count) for span in levels], 1)[:, self._scan.part]
        own = torch.where(self._scan.part == SKIN, own * (1 - hair), toothy[:, None].float())
        paint = torch.where(self._scan.part == SKIN, skin, mouth * tone * deep)
        return torch.where(self._scan.part == EYES, 1, own), paint

    def _light(self, was: Tensor, now: Tensor, rotation: Tensor, as_taken: Tensor) -> Tensor:
        """Return the change of shading that the expression brings, times that of a new lamp."""
        count = len(was)

        def lit(normals: Tensor, lamp: Tensor, ambient: Tensor | float) -> Tensor:
            return ambient + (normals @ functional.normalize(lamp)[..., None])[..., 0].relu()

        above = torch.tensor([0, -0.6, -1]) + 0.3 * torch.randn(count, 3)
        folds = (lit(now, above, 0.4) / lit(was, above, 0.4)).clamp(0.45, 1.2)
        folds = folds ** uniform(0.5, 1.4, count, 1)
        lamp = torch.tensor([0, -0.3, -0.8]) + torch.randn(count, 3) * torch.tensor([0.9, 0.6, 0.2])
        ambient = uniform(math.log(0.25), math.log(5), count, 1).exp()
        relit = lit(now @ rotation.mT, lamp, ambient) / (ambient + 0.85)
        relit = torch.where(as_taken & chance(0.7, count, 1), 1, relit)
        return torch.where(self._scan.part == SKIN, folds, 1) * relit

    def _backgrounds(self, count: int) -> Tensor:
        scenes = self._scenes[torch.randint(len(self._scenes), (count,))]
        scenes = scenes[:, :PORTRAIT_PX, :PORTRAIT_PX].float()
        plain = uniform(10, 250, count, 1, 1) + 12 * smooth_noise(count, 5, PORTRAIT_PX)[:, 0]
        return torch.lerp(plain, scenes, torch.rand(count, 1, 1) ** 3)
