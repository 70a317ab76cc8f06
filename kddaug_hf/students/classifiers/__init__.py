"""What the students share that read stored features and pick from a list of answers."""
