"""The HTTP side of the ward."""
