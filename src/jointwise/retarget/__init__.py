"""From a person's motion to a humanoid's: the one job that needs both people and robots."""
