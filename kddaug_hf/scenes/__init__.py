"""Scene annotations, the programs that run on them, and the questions that they can answer."""
