"""Assessments in, alarm events out. No clock and no I/O: time is the assessments' own."""

from dolor.core.alerts.policy import AlertPolicy
from dolor.core.alerts.state import Alarm, AlarmState

__all__ = ["Alarm", "AlarmState", "AlertPolicy"]
