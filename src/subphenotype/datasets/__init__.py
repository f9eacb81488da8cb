"""Simulated cohorts with a known answer."""
