"""Running transforms over a corpus, once: with caches, on several processes, and with an account of the rows."""
