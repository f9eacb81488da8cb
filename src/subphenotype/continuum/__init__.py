"""Models of a continuum: patients have scores, and no clusters."""
