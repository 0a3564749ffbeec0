"""OpenSim's setup files, run by OpenSim's conventions."""
