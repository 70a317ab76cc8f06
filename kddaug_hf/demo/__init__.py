"""The generated sample that `kddaug demo` runs on."""
