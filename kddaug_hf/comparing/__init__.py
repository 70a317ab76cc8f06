"""The parts of `kddaug compare`."""
