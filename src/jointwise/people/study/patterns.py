"""Finds files by patterns such as `data/{subject}/walk*.c3d`, in any letter case."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from ...base.errors import InputError, listing

SUBJECT = "{subject}"
_FIELD = re.compile(r"\{(\w*)\}")
_WILDCARDS = {"*": ".*", "?": "."}


@dataclass(frozen=True)
class Match:
    path: Path
    subject: str | None  # What {subject} stood for.
    name: str  # From the first folder with a wildcard on, without the suffix.


def find(folder: Path, pattern: str, avoided: Path) -> list[Match]:
    """The files that a pattern matches from a folder, by name. `**` is any depth of folders, but never `avoided`."""
    pure = PurePath(pattern.replace("\\", "/"))
    parts = pure.parts[bool(pure.anchor) :]
    try:
        return sorted(set(_descend(folder / pure.anchor, parts, None, (), avoided)), key=lambda match: match.path)
    except OSError as error:
        raise InputError(f"cannot look for {pattern[:200]!r} ({error.strerror})", "Check the pattern.") from None


def _descend(
    path: Path, parts: tuple[str, ...], subject: str | None, named: tuple[str, ...], avoided: Path
) -> Iterator[Match]:
    if not parts:
        if path.is_file():
            yield Match(path, subject, "/".join([*named[:-1], path.stem]))
        return
    part, rest = parts[0].replace(SUBJECT, subject or SUBJECT), parts[1:]
    is_wild = any(sign in part for sign in _WILDCARDS)
    if not is_wild and (path / part).exists():
        yield from _descend(path / part, rest, subject, named and (*named, part), avoided)
        return
    if part == "**":
        yield from _descend(path, rest, subject, named, avoided)
    expression = _compile(part)
    for child in _children(path):
        if child.name.startswith(".") or not (found := expression.fullmatch(child.name)):
            continue
        if child.is_dir() and (child.resolve() == avoided or (part == "**" and child.is_symlink())):
            continue
        whose = found.groupdict().get("subject", subject)
        names = (*named, child.name) if is_wild or named else ()
        if part != "**":
            yield from _descend(child, rest, whose, names, avoided)
        elif child.is_dir():
            yield from _descend(child, parts, whose, names, avoided)


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir()) if folder.is_dir() else []
    except OSError as error:
        raise InputError(f"cannot list the folder ({error.strerror})", "Check its permissions.", path=folder) from None


def _compile(part: str) -> re.Pattern[str]:
    pieces = [
        "".join(_WILDCARDS.get(sign, re.escape(sign)) for sign in re.sub(r"\*+", "*", piece))
        for piece in part.split(SUBJECT)
    ]
    first = "(?P<subject>.+?)".join(pieces[:2])
    return re.compile("(?P=subject)".join([first, *pieces[2:]]), re.IGNORECASE)


def check_fields(name: str, text: str, known: tuple[str, ...]) -> None:
    for field in _FIELD.findall(text):
        if field not in known:
            choices = listing(f"{{{field}}}" for field in known)
            raise InputError(f"{name} holds {{{field}}}, which has no meaning there", f"Use only: {choices}.")


def fill(text: str, values: dict[str, str]) -> str:
    return _FIELD.sub(lambda field: values.get(field[1], field[0]), text)


def find_one(folder: Path, name: str, pattern: str, avoided: Path) -> Path:
    found = find(folder, pattern, avoided)
    if len(found) > 1:
        names = listing(match.path.name for match in found)
        raise InputError(f"{name} = {pattern!r} matches {len(found)} files: {names}", "Narrow it to one.")
    if not found:
        raise InputError(f"{name} = {pattern!r} matches no file", "Paths start at the study file's folder.")
    return found[0].path
