"""Inertial sensors on a model: how they are turned and mounted, and the motion that they show."""
