"""Figures and the HTML report. They read results and compute nothing."""
