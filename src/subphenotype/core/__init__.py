"""Data, methods, models, runs and results; errors; the executor."""
