"""Finite mixtures: one EM loop, and one file per emission."""
