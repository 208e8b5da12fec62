"""`dolor ward`."""

from dolor_ward.commands import command

__all__ = ["command"]
