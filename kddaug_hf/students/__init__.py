"""The kinds of student."""

# Importing transformers registers our architectures, which must not happen while one of them is half imported.
import transformers  # noqa: F401
