"""Files that both people and robots need."""
