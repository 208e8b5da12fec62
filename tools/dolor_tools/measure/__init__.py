"""Figures of merit, always split by person."""
