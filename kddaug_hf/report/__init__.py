"""The page that shows a corpus, and the table and plot of a comparison."""
