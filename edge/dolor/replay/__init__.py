"""Recordings through the live pipeline."""
