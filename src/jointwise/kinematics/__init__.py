"""Poses, Jacobians and motion on the configuration space."""
