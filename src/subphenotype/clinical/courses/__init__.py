"""Clusters of trajectories, described and compared."""
