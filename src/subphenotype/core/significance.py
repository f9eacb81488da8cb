"""What tests by simulation have in common. ``--help`` loads this, so it imports no NumPy."""

ALPHA = 0.05
DRAWS = 199
LEAST_DRAWS = round(1 / ALPHA) - 1  # with fewer, no p-value can reach ALPHA
