"""Teach the small network its teacher's landmarks, on portraits moved along action units."""

import logging

import torch
from torch.nn import functional

from dolor.core.records import Floats
from dolor.core.vision import layout
from dolor_tools.shipped.face.augment import augment
from dolor_tools.shipped.face.lessons import Lessons
from dolor_tools.shipped.face.network import OFFSET_UNIT_PX, OUTPUT_SIZES, LandmarkNetwork

# A portrait's own frown is unknown, so taking its label at its word would teach the network to
# ignore real frowns. The change between two pictures of one person is known.
ACTION_CHANGE_WEIGHT, ACTION_LEVEL_WEIGHT = 8.0, 0.5
log = logging.getLogger(__name__)


def distil(
    lessons: Lessons, mean_shape: Floats, steps: int, batch: int
) -> tuple[LandmarkNetwork, torch.Tensor]:
    """Return the trained network, and crops like its input for setting the int8 ranges."""
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    images, points, actions, person, scenes = (torch.from_numpy(c).to(device) for c in lessons)
    first_row = torch.searchsorted(person, person)
    row_count = torch.searchsorted(person, person, right=True) - first_row
    usual = torch.from_numpy(mean_shape).to(device)
    weights = torch.ones(layout.POINT_COUNT, device=device)
    weights[layout.JAW], weights[layout.LEFT_EYE + layout.RIGHT_EYE] = 0.4, 2.0

    network = LandmarkNetwork().to(device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, steps, pct_start=0.05)

    def losses(
        outputs: torch.Tensor,
        truth: torch.Tensor,
        visible: torch.Tensor,
        is_face: torch.Tensor,
        added: torch.Tensor,
    ) -> torch.Tensor:
        offsets, visibility, presence, guessed = outputs.split(OUTPUT_SIZES, 1)
        error = offsets.view(-1, layout.POINT_COUNT, 2) * OFFSET_UNIT_PX + usual - truth
        distance = (error.square().sum(2) + 0.01).sqrt()
        # Gaps between lids, brows and lips carry the expression, so their errors count again.
        gaps = error[:, (37, 38, 43, 44, 21, 22, 19, 24, 21, 48, 61)]
        gaps = gaps - error[:, (41, 40, 47, 46, 39, 42, 36, 45, 22, 54, 64)]
        entropy = functional.binary_cross_entropy_with_logits
        misjudged = guessed - added
        change_error = (misjudged - misjudged.roll(batch // 2, 0)).square().mean(1)
        of_faces = [
            (distance * weights * (0.2 + 0.8 * visible)).mean(1),
            gaps.abs().mean((1, 2)),
            2 * entropy(visibility, visible, reduction="none").mean(1),
            ACTION_LEVEL_WEIGHT * misjudged.square().mean(1),
            ACTION_CHANGE_WEIGHT * change_error * is_face.roll(batch // 2),
        ]
        found = entropy(presence[:, 0], is_face.float())
        return torch.stack([*((loss * is_face).mean() for loss in of_faces), found])

    with device:
        for step in range(steps):
            rows = torch.randint(len(images), (batch // 2,))
            partners = first_row[rows] + torch.randint_like(rows, 1 << 30) % row_count[rows]
            rows = torch.cat([rows, partners])
            crops, *truths = augment(images[rows], points[rows], scenes)
            with torch.autocast(device.type, torch.bfloat16):
                outputs = network(crops)
            parts = losses(outputs, truths[0], truths[1], truths[2], actions[rows])
            optimiser.zero_grad()
            parts.sum().backward()
            optimiser.step()
            schedule.step()
            if step % 1000 == 0:
                log.info("step %d of %d: losses %s", step, steps, parts.detach().cpu().numpy())
    return network.cpu().eval(), crops.cpu()
