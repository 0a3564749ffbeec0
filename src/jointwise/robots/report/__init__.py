"""The pages of `plan` and `compare`."""
