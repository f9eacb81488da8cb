"""Whole studies: one pipeline, four sources of labels, and one saved result."""
