"""What tests by simulation have in common. ``--help`` loads this, so it imports no NumPy."""

ALPHA = 0.05
DRAWS = 199
MIN_DRAWS = round(1 / ALPHA) - 1  # with fewer, no p-value can reach ALPHA


def p_text(p: float) -> str:
    """A p-value in a sentence, rounded as the report's tables round it.

    Examples
    --------
    >>> [p_text(p) for p in (0.0004, 0.0497, 0.068, 0.7312)]
    ['p < 0.001', 'p = 0.050', 'p = 0.068', 'p = 0.73']
    """
    return "p < 0.001" if p < 0.001 else f"p = {p:.{3 if p < 0.1 else 2}f}"
