"""The stored format."""
