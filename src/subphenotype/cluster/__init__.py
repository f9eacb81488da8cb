"""Clusterers without a likelihood."""
