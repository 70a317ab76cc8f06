"""The timed cases. Each takes a workload, and yields a timing for each way to do its features."""
