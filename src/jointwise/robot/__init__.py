"""Robots' tasks: drives, paths, timing, checks and identification."""
