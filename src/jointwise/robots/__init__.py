"""The motion of robots: from tool poses to checked trajectories, and from logs to models."""
