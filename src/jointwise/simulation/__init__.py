"""Integration and tracking control, for robots and for people."""
