"""Changing a bed's model while it is monitored: check, shadow, promote, roll back."""

from dolor.device.updates.manager import ModelManager

__all__ = ["ModelManager"]
