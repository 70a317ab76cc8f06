"""Questions, answers and nouns as strings."""
