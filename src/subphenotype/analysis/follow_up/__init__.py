"""Patients assigned again at each later visit."""
