"""Folders of recordings to tables and reports."""
