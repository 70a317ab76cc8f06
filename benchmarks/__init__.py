"""Benchmarks, and the plain ways that they and the tests compare with."""
