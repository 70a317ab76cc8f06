"""Source files in, corpus rows out."""
