"""Refits, stability, candidates, consensus and the steps of ClustALL."""
