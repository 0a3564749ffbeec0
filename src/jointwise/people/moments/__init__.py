"""Net joint moments, residuals, and their sensitivity to smoothing."""
