"""OpenSim models, from document version 10901 on."""
