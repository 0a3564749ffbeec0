"""Residual reduction."""
