"""What bad input raises."""

from collections.abc import Iterable
from importlib.util import find_spec
from os import PathLike
from pathlib import Path


class JointwiseError(Exception):
    """Base of every error that input can cause. Reads as ``file:line: cause. Remedy.``

    Attributes:
        cause: What is wrong, as a clause without a full stop.
        remedy: What to change, as a sentence; may be empty.
        path: The file at fault, if there is one.
        line: Its line, counted from 1, if known.
    """

    def __init__(
        self, cause: str, remedy: str = "", *, path: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy
        self.path = None if path is None else Path(path)
        self.line = line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part is not None)
        text = f"{self.cause}. {self.remedy}".rstrip()
        return f"{place}: {text}" if place else text


class InputError(JointwiseError, ValueError):
    """An argument or a setting is wrong, or two inputs do not belong together."""


class FileFormatError(InputError):
    """A file cannot be read as what it is meant to be."""


class ModelError(InputError):
    """A model is not a mechanism that can exist, or lacks what the job needs."""


class UnsupportedError(JointwiseError):
    """The job needs a valid element that jointwise does not implement."""


def require_extra(need: str, extra: str, package: str, path: Path | None = None) -> None:
    if not find_spec(package):
        remedy = f'Install it with: pip install {package} (or, in a clone of jointwise: pip install ".[{extra}]")'
        raise UnsupportedError(f"{need} needs the package {package}", remedy, path=path)


def listing(names: Iterable[str], most: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest if names else "none"


def suggestion(name: object, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest known one, or else the choices."""
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"The choices are: {listing(by_folded.values())}."


def require_choice(value: object, choices: tuple[str, ...], kind: str) -> int:
    """The place of a value among its choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{value!r} is no {kind}", suggestion(value, choices))
    return choices.index(value)
