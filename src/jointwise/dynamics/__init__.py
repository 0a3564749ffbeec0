"""Inverse and forward dynamics, and their derivatives."""
