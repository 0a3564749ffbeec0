"""Motions that come as samples: their rates, the feet's support, and their checks."""
