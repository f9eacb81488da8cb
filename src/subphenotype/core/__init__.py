"""Errors, options, limits and the executor: what every other package uses."""
