"""Whole jobs, from files to files. They compose the other layers and hold no mathematics."""
