"""Muscles, actuators, springs and ligaments: their laws and their paths."""
