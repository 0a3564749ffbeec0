"""Paths in joint space, their timing, and the checks of a trajectory."""
