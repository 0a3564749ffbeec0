"""Muscles, other actuators and passive forces, and how they share the joint moments."""
