"""Regression, survival analysis and tests between groups, on plain arrays."""
