"""Gait events and cycles."""
