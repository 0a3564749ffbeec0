"""Mathematics that knows no model: rotations, filters and splines."""
