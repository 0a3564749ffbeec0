"""Inverse dynamics with contact forces that are not known."""
