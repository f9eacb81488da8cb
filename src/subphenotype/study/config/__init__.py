"""The settings of a study, and the study file."""
