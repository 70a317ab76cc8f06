"""Reviewing new rows: the page, the files that come back from reviewers, and what their decisions do."""
