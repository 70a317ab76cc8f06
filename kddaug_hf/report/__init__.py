"""The HTML page that shows a corpus."""
