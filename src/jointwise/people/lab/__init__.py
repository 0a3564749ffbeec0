"""The laboratory: its axes, its force plates, and the feet on them."""
