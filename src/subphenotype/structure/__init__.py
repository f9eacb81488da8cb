"""The verdict: the structure test against a copula null, and the density-gap test."""
