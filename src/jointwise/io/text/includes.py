"""Files that include others: together they keep to the limits of one document."""

from pathlib import Path

from ...base.errors import FileFormatError
from ...base.limits import limit_file
from .files import MAX_DOCUMENT_BYTES
from .xml import MAX_TAGS, Element, read_document

MAX_INCLUDES = 1000
_REMEDY = "Check for a file that includes itself."


class Includes:
    """Reads what the file at `path` includes. A file counts each time."""

    def __init__(self, path: Path, max_tags: int = MAX_TAGS) -> None:
        self._path, self._max_tags = path, max_tags
        self._files = self._characters = self._tags = 0

    def read(self, file: Path) -> str:
        text = read_document(file)
        self._files += 1
        self._characters += len(text)
        self._tags += text.count("<")
        limit_file(self._path, "includes", self._files, MAX_INCLUDES, _REMEDY)
        limit_file(self._path, "characters in what it includes", self._characters, MAX_DOCUMENT_BYTES, _REMEDY)
        limit_file(self._path, "tags in what it includes", self._tags, self._max_tags, _REMEDY)
        return text


def nested(chain: tuple[Path, ...], file: Path, element: Element) -> tuple[Path, ...]:
    """The files that are open once `element` includes `file`."""
    if any(map(file.samefile, chain)):
        raise FileFormatError(
            f"{file.name} includes itself", "Remove what is included here.", path=element.path, line=element.line
        )
    return (*chain, file)
