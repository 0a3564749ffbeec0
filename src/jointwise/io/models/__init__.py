"""Models and their meshes, in every format."""
