"""Transforms put together, from training rows to a new config."""
