"""A fitted trial, and all that is found from it."""
