"""Building the default bundle."""
