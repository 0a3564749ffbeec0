"""Joint values that bring a frame to a pose: one solution, or every branch."""
