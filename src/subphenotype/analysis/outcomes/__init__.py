"""What becomes of the patients in each cluster, and what treatment does for them."""
