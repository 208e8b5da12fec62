"""Each signal's channel and feature names."""

from collections.abc import Callable

from dolor.core.biosignals import ecg, eda, emg
from dolor.core.biosignals.measures import measure_names
from dolor.core.records import Signal, SignalChannel

FEATURE_NAMES: dict[Signal, tuple[str, ...]] = {
    "eda": eda.FEATURE_NAMES,
    "ecg": ecg.FEATURE_NAMES,
    "emg": emg.FEATURE_NAMES,
}
# The features of Werner et al. 2014, section III.
WERNER_NAMES: dict[Signal, tuple[str, ...]] = {
    "eda": measure_names("eda", "us"),
    "ecg": ecg.FEATURE_NAMES[1:],
    "emg": emg.WERNER_NAMES,
}
_CHANNELS: dict[Signal, Callable[[], SignalChannel]] = {
    "eda": eda.SkinConductance,
    "ecg": ecg.Heart,
    "emg": emg.Muscle,
}


def open_channel(signal: Signal) -> SignalChannel:
    return _CHANNELS[signal]()
