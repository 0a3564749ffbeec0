"""Joint commands from a stream of targets, within every limit."""
