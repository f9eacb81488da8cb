"""Patients: tables, trajectories and distances, their schemas, and the cohort of a study."""
