"""Keeping the database safe: backups, and repair after damage."""
