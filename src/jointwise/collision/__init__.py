"""Convex shapes on a model and round it, and how far apart they are. Their files are read by `io`."""
