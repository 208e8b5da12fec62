"""What changes with the kind of patient."""

from dataclasses import dataclass
from typing import Literal

ProfileName = Literal["adult", "dementia", "sedated", "paralysed", "neonate"]


@dataclass(frozen=True, slots=True)
class Profile:
    scale: str  # the pain scale that a nurse is prompted for
    ignored_sensors: tuple[str, ...] = ()
    usual_heart_rate_bpm: tuple[float, float] = (50, 110)
    infant: bool = False


PROFILES: dict[ProfileName, Profile] = {
    "adult": Profile("CPOT"),
    "dementia": Profile("PAINAD"),
    "sedated": Profile("BPS"),
    # A paralysed face or muscle stays calm whatever the patient feels.
    "paralysed": Profile("CPOT", ignored_sensors=("face", "emg")),
    "neonate": Profile("NIPS", usual_heart_rate_bpm=(100, 170), infant=True),
}
