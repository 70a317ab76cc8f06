"""One training loop, for every kind of student."""
