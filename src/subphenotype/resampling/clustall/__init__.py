"""ClustALL: many stratifications of one table, and the few that are robust."""
