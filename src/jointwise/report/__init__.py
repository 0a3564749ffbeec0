"""The summary and the page that accompany a result."""
