"""Analyses of a cohort and its labels."""
