"""What the subgroups look like in clinical terms."""
