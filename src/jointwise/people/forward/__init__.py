"""The forward check: whether the result of inverse dynamics, integrated, gives back the markers."""
