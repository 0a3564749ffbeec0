"""Comparison, calibration and identification from what a robot recorded."""
