"""Readers, the model file and the results folder."""
