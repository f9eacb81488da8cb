"""Whether clusters are only site, scanner, age or another confounder."""
