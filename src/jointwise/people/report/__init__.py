"""The tables and the page of an analysis."""
