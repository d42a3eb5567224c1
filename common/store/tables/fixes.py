"""Corrections that users give."""
