"""A robot with its drives, tool and payload, and the torques that it needs."""
