"""Each command's result, for people."""
