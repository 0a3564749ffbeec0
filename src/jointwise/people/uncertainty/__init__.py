"""Error bands of angles and moments."""
