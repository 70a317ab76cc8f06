"""The README of a corpus or a model."""
