"""The analyses of OpenSim's analyze tool, by its conventions."""
