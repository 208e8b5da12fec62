"""Drivers. Child processes import this package, so it imports nothing."""
