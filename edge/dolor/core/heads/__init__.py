"""Classifiers that score a window, and how their scores are joined."""
