"""The kinds of teacher, one file each."""
