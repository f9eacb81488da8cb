"""Whole jobs, their settings, and the methods known by name."""
