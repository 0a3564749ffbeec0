"""The parts that all reports share: page, charts, 3-D viewer and summary."""
