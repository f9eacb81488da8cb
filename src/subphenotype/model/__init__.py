"""Methods, the models that they fit, and the assignments that those give."""
