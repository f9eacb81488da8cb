"""What the patients of each cluster are like."""
