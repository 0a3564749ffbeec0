"""The motion of people: from markers and ground forces to angles, moments and muscle forces."""
