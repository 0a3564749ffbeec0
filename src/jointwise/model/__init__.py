"""The immutable model, and how a description of it is compiled for the core."""
