"""What `plan` and `compare` return."""
