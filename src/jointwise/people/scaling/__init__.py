"""Fits a generic model's sizes and markers to a subject."""
