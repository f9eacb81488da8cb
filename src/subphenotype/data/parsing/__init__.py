"""From cells as users type them to features with a schema."""
