"""`jointwise plan`, `compare`, `fk` and `ik`, from files to files."""
