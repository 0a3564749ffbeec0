"""`jointwise analyze`: its settings, its inputs and its steps."""
