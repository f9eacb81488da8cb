"""From time-stamped records to trajectories."""
