"""Survival analysis with competing risks."""
