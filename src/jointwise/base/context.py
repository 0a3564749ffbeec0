"""Ties an error from a layer that knows no files to the file that caused it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import JointwiseError


@contextmanager
def blaming(path: Path | None) -> Iterator[None]:
    try:
        yield
    except JointwiseError as error:
        error.path = error.path or path
        raise
