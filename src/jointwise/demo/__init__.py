"""Examples that need no files: synthetic data, with its truth known."""
