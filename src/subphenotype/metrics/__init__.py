"""Partition agreement, validity indices and information criteria."""
