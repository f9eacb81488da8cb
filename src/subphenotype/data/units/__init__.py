"""Whether new patients were measured as the training patients were, and converting if not."""
