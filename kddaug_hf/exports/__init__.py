"""Rows in other tools' formats."""
