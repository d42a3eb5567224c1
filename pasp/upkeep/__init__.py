"""Backups, restores and erasure."""
