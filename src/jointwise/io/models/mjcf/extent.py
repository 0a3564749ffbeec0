"""What an MJCF file would grow to. MuJoCo sets no limits, cannot be interrupted, and crashes on a cycle of models."""

import math
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ....base.errors import FileFormatError
from ....base.limits import limit_file, limit_model
from ...text.files import is_file
from ...text.includes import Includes, nested
from ...text.xml import Element, limit_depth, parse_xml

MAX_ELEMENTS = 50_000
_REPEATS = {"replicate": "count", "composite": "count", "flexcomp": "count", "size": "nkey"}


def checked_files(top: Element) -> list[Path]:
    """The files that `top` includes or attaches, once it is known that the whole is within the limits."""
    survey = _Survey(top.path)
    survey.count(top, (top.path,), 1)
    return list(survey.files)


class _Survey:
    def __init__(self, path: Path) -> None:
        self.files: dict[Path, None] = {}
        self._path, self._includes = path, Includes(path)
        self._models: dict[str, Counter[str]] = {}
        self._bodies: dict[tuple[str, str], Counter[str]] = {}  # By model and name.

    def count(self, element: Element, chain: tuple[Path, ...], depth: int, model: str = "") -> Counter[str]:
        """How many of each tag the element stands for. `chain` holds the open files."""
        limit_depth(element, depth)
        tags = Counter([element.tag])
        if element.tag in ("include", "model") and (inner := self._open(element, chain)):
            chain = nested(chain, inner.path, element)
            if element.tag == "include":
                tags.update(self.count(inner, chain, depth, model))
            else:
                name = element.name or inner.attributes.get("model", "")
                self._models[name] = self.count(inner, chain, depth + 1, name)
        elif element.tag == "attach":
            source, body = (element.attributes.get(key, "") for key in ("model", "body"))
            tags.update(self._bodies.get((source, body)) or self._models.get(source))
        # Assets come first, since they are attached wherever they stand in the file.
        for child in sorted(element.children, key=lambda child: child.tag != "asset"):
            tags.update(self.count(child, chain, depth + 1, model))
            self._limit(tags)
        if counts := re.findall(r"\d{1,30}", element.attributes.get(_REPEATS.get(element.tag, ""), ""))[:3]:
            tags = Counter({tag: count * math.prod(map(int, counts)) for tag, count in tags.items()})
            self._limit(tags)
        if element.tag == "body" and element.name:
            self._bodies[model, element.name] = tags
        return tags

    def _limit(self, tags: Counter[str]) -> None:
        limit_model(self._path, bodies=tags["body"], frames=tags["site"])
        limit_file(self._path, "elements once it is expanded", tags.total(), MAX_ELEMENTS, "Check its counts.")

    def _open(self, element: Element, chain: tuple[Path, ...]) -> Element | None:
        """MuJoCo looks beside the main file, then beside the including one. It has the last word on what is XML."""
        places = (file.parent / element.attributes.get("file", "") for file in (self._path, *reversed(chain)))
        if path := next((place.resolve() for place in places if is_file(place)), None):
            self.files[path] = None
            text = self._includes.read(path)
            with suppress(FileFormatError):
                return parse_xml(text, path)
        return None
