"""A subject's own skeleton, from the landmarks of a standing trial."""
