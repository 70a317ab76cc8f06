"""Students with and without augmentation, side by side."""
