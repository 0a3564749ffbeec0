"""Errors, findings, trial data and the compiled core: what every other layer stands on."""
