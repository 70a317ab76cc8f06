"""The `kddaug` command: options in, tables out."""
