"""Fake hardware, at the level of registers and buffers. Children import it, so it stays empty."""
