"""Argument parsing and terminal output; no statistics."""
