"""Targets, logs, joint limits and robot files."""
