"""Measuring bundles and classifiers, always split by person."""
