"""The pain scales that a nurse can enter. Totals only, and never converted into one another."""

from dataclasses import dataclass

from dolor.core.errors import InputError


@dataclass(frozen=True, slots=True)
class Scale:
    used_for: str
    lowest: int
    highest: int
    usual_trigger: int | None  # None: it does not measure pain


SCALES = {
    "NRS": Scale("self-report", 0, 10, 4),
    "CPOT": Scale("ICU adult", 0, 8, 3),
    "BPS": Scale("ventilated adult", 3, 12, 6),
    "PAINAD": Scale("dementia", 0, 10, 2),
    "FLACC": Scale("young child", 0, 10, 4),
    "NIPS": Scale("infant", 0, 7, 4),
    "PIPP-R": Scale("neonate, procedures", 0, 21, 7),
    # 0 to 10, plus 1 for prematurity, or up to 3 on the older form.
    "N-PASS": Scale("neonate", 0, 13, 4),
    "N-PASS sedation": Scale("neonate", -10, 0, None),
    "COMFORT-B": Scale("ICU child", 6, 30, 17),
}


def check_total(name: str, total: int) -> None:
    if name not in SCALES:
        raise InputError(f"There is no scale {name!r}. Choose from {', '.join(SCALES)}.")
    scale = SCALES[name]
    if not scale.lowest <= total <= scale.highest:
        raise InputError(f"{name} runs from {scale.lowest} to {scale.highest}, so not {total}.")
