"""Whether subgroups exist and whether they hold up."""
