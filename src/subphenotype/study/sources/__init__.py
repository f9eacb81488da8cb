"""Where the labels come from: a search, ClustALL, the user or a frozen model."""
