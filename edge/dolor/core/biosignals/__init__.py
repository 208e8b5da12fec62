"""Samples to measures: skin conductance, ECG and EMG."""

from dolor.core.biosignals.channels import FEATURE_NAMES, WERNER_NAMES, open_channel

__all__ = ["FEATURE_NAMES", "WERNER_NAMES", "open_channel"]
