"""What a marker's label says about where it is on the body."""
