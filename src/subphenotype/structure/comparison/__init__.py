"""Subgroups or a continuum: fit both explanations of a cohort, and let them compete."""
