"""The most that a model or a trial may hold. docs/reference/limits.md lists these with the limits of each format."""

from pathlib import Path

from .errors import FileFormatError, ModelError

MAX_MARKERS = 10_000
MAX_ROWS = 20_000_000  # The frames of a trial, and the lines of any table.
_OF_A_MODEL = {"bodies": 2000, "coordinates": 1000, "frames": 10_000, "markers": MAX_MARKERS}


def limit_model(path: Path | None = None, **counts: int) -> None:
    """Readers call this as soon as they can count, so that the refusal is quick."""
    for kind, count in counts.items():
        if count > _OF_A_MODEL[kind]:
            raise ModelError(f"the model has {count} {kind}, and the limit is {_OF_A_MODEL[kind]}", path=path)


def limit_file(path: Path, what: str, count: int, limit: int, remedy: str = "Check that it is the right file.") -> None:
    if count > limit:
        raise FileFormatError(f"the file has more than {limit:,} {what}", remedy, path=path)
