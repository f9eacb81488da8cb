"""Regression models for outcomes and for labels."""
