"""Whole-trial optimal control of muscle excitations."""
