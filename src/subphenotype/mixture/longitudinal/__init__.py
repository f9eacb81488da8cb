"""Mixtures of trajectories: each group has a mean curve per channel."""
