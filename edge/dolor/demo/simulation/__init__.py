"""A simulated patient, for the demo and for tests. Never evidence of accuracy."""
