"""Consensus clustering: one partition from many runs."""
