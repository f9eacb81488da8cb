"""Learned steps that come before a clusterer, and the pipeline that chains them."""
