"""Fits a model to measured markers."""
