"""From tool poses to one continuous, collision-free path in joint space."""
