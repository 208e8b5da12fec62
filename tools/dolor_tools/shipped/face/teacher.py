"""What SigLIP (Zhai et al. 2023, arXiv:2303.15343) takes each portrait to show.

It tells a frown from an old face's lines, and a grimace from a laugh, which no rendering teaches.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

MODEL = "google/siglip-base-patch16-224"
SIDE_PX, BATCH = 160, 8  # half the work of its own 224, and as good on faces. At 128 it fails
_LOOKS = {
    "pain": (
        "grimacing in pain", "wincing in pain", "in agony", "suffering severe pain",
        "groaning in pain with a screwed-up face", "gritting their teeth in pain",
    ),
    "cry": ("crying", "sobbing in distress", "screaming and crying"),
    "frown": ("frowning", "with furrowed brows", "scowling"),
    "anger": ("looking angry", "glaring angrily"),
    "worry": ("looking worried", "looking anguished"),
    "disgust": ("looking disgusted", "wrinkling their nose in disgust"),
    "neutral": (
        "with a neutral expression", "with a calm, relaxed face",
        "with a blank expression, looking at the camera",
    ),
    "smile": ("smiling", "smiling happily", "laughing"),
    "sleep": ("sleeping peacefully", "with their eyes closed, relaxed", "asleep"),
    "talk": ("talking", "speaking", "singing"),
    "serious": ("looking serious", "looking thoughtful"),
}  # fmt: skip
_EASY = ("neutral", "smile", "sleep", "talk")


class Impressions(NamedTuple):
    """How likely each portrait is to show these, from 0 to 1."""

    distress: Tensor
    frown: Tensor
    disgust: Tensor


@torch.no_grad()
def impressions(paths: Sequence[Path]) -> Impressions:
    from transformers import AutoModel, AutoTokenizer

    model, tokenizer = AutoModel.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)
    seen, fit = _embedded(model, paths) * model.logit_scale.exp(), {}
    for look, phrases in _LOOKS.items():
        texts = [text for p in phrases for text in (f"a photo of a person {p}.", f"a face {p}")]
        tokens = tokenizer(texts, padding="max_length", max_length=64, return_tensors="pt")
        fit[look] = seen @ functional.normalize(model.text_model(**tokens).pooler_output).mean(0)

    def likelihood(looks: Sequence[str], against: Sequence[str], even_at: float) -> Tensor:
        own, other = (torch.stack([fit[n] for n in ns]).logsumexp(0) for ns in (looks, against))
        return (1.5 * (own - other - even_at)).sigmoid()

    # Each is even where about half of a contact sheet showed it.
    return Impressions(
        likelihood(("pain", "cry"), (*_EASY, "serious"), 0.7),
        likelihood(("frown", "anger", "worry"), _EASY, 2.2),
        likelihood(("disgust",), (*_EASY, "serious"), 2.0),
    )


def _embedded(model: Any, paths: Sequence[Path]) -> Tensor:
    rows = []
    for start in tqdm(range(0, len(paths), BATCH), "Asking SigLIP"):
        pictures = (np.asarray(cv2.imread(str(path))) for path in paths[start : start + BATCH])
        small = [cv2.resize(bgr, (SIDE_PX,) * 2, interpolation=cv2.INTER_AREA) for bgr in pictures]
        pixels = torch.tensor(np.array(small)).flip(3).permute(0, 3, 1, 2) / 127.5 - 1
        rows.append(model.vision_model(pixels, interpolate_pos_encoding=True).pooler_output)
    return functional.normalize(torch.cat(rows))
