"""`dolor check`."""
