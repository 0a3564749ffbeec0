"""URDF, with xacro and SRDF."""
