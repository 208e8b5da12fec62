"""Samples in, assessments and alarm events out. No clock and no I/O."""
