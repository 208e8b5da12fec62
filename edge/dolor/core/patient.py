"""The one owner of the stay, the baselines and how far they are trusted."""

from dolor.core.baseline import Baselines, new_baselines
from dolor.core.errors import InputError
from dolor.core.profiles import ProfileName
from dolor.core.records import BaselineStatus, Sensor, Window


class Patient:
    def __init__(self, stay: str = "", baselines: Baselines | None = None) -> None:
        self.stay = stay
        self.profile: ProfileName | None = None  # chosen at admission
        self.baselines = baselines or new_baselines()
        self.confirmed: list[Sensor] = []  # a nurse vouches only for the baselines that exist
        # It stays set though the baseline moves: only a nurse can say what they saw.
        self.looked_in_pain = False

    @property
    def ready(self) -> list[Sensor]:
        return [sensor for sensor, baseline in self.baselines.items() if baseline.ready]

    @property
    def baseline_status(self) -> BaselineStatus:
        ready = self.ready
        self.confirmed = [sensor for sensor in self.confirmed if sensor in ready]
        if self.looked_in_pain and "face" not in self.confirmed:
            return "suspect"
        if not ready:
            return "learning"
        return "confirmed" if self.confirmed == ready else "unconfirmed"

    def learn(self, window: Window) -> None:
        for sensor, reading in window.readings.items():
            if reading.values is not None:
                self.baselines[sensor].learn(window.time_s, reading.values)

    def confirm_baseline(self) -> None:
        if self.baseline_status == "confirmed":
            raise InputError("already confirmed")
        if not self.ready:
            raise InputError("there is no baseline yet")
        self.confirmed = self.ready

    def reset_baseline(self) -> None:
        self.baselines = new_baselines()
        self.confirmed, self.looked_in_pain = [], False
